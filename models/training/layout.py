"""How the architectures that know about time read a flat row of features."""

from dataclasses import dataclass

from models.demand.features import CHANNELS, FEATURE_COUNT, STEPS

Series = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Which columns of a row form time series, each from the distant past to the present.

    The first series of `requests` is the device's own. Columns in no series are static, such as size.
    """

    width: int
    requests: tuple[Series, ...]
    costs: tuple[Series, ...] = ()
    decisions: tuple[Series, ...] = ()

    @property
    def series(self) -> tuple[Series, ...]:
        return self.requests + self.costs + self.decisions

    @property
    def steps(self) -> int:
        return len(self.requests[0])

    @property
    def static(self) -> list[int]:
        return sorted(set(range(self.width)).difference(*self.series))


CACHE_LAYOUT = Layout(
    FEATURE_COUNT, tuple(tuple(range(channel, STEPS * CHANNELS, CHANNELS)) for channel in range(CHANNELS))
)
