"""How every benchmark reports: each figure beside its target and its peer."""

import sys
from typing import NoReturn


class Figures:
    def __init__(self, title: str) -> None:
        print(f"\n{title}", flush=True)
        self.missed: list[str] = []

    def show(
        self,
        what: str,
        value: float,
        unit: str = "",
        *,
        at_most: float | None = None,
        at_least: float | None = None,
        beside: str = "",
    ) -> None:
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        bounds = [
            f"{sign} {bound:g}" for sign, bound in (("≤", at_most), ("≥", at_least)) if bound is not None
        ]
        verdict = f"{'met' if met else 'MISSED'} ({', '.join(bounds)})" if bounds else ""
        number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        print(f"  {what:<62} {number:>10} {unit:<10} {verdict:<18} {beside}".rstrip(), flush=True)
        if not met:
            self.missed.append(what)

    def finish(self) -> NoReturn:
        sys.exit(f"missed: {'; '.join(self.missed)}" if self.missed else 0)
