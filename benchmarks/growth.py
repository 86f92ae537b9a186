"""Times a job on a small input, a large one, and one ten times as large."""

from collections.abc import Callable, Sequence

from benchmarks.figures import Figures

# One run each is noisy. Work that went by the square would take a hundred times as long.
MOST_GROWTH = 20
LEAST_S = 0.01  # a shorter time counts as this


def show_growth(
    figures: Figures, what: str, sizes: Sequence[int], times_s: Sequence[float], peer: str = ""
) -> None:
    each = "; ".join(f"{size:,}: {time_s:.3g} s" for size, time_s in zip(sizes, times_s, strict=True))
    figures.show(
        what,
        max(times_s[2], LEAST_S) / max(times_s[1], LEAST_S),
        "× at 10×",
        at_most=MOST_GROWTH,
        beside=each + peer,
    )


def sizes_of(small: int, large: int) -> tuple[int, int, int]:
    return small, large, 10 * large


def measure_growth(
    figures: Figures, what: str, small: int, large: int, time_s: Callable[[int], float]
) -> None:
    sizes = sizes_of(small, large)
    show_growth(figures, what, sizes, [time_s(size) for size in sizes])
