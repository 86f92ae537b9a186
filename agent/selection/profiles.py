"""How the user weighs throughput, latency and handovers: the paper's β, λ and ζ."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Profile:
    throughput: float
    latency: float
    handovers: float
    #: A device that is sending over a slower round trip does not have its demand met.
    rtt_limit_ms: float = math.inf


PROFILES = {
    "balanced": Profile(throughput=1.0, latency=0.05, handovers=0.5),
    "calls": Profile(throughput=0.5, latency=1.0, handovers=1.0, rtt_limit_ms=150.0),
    "bulk": Profile(throughput=1.0, latency=0.0, handovers=0.25),
}
