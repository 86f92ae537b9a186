"""The layout of a demand model's input.

Time is counted in requests heard, so neither the pace of a workload nor a clock that jumps matters.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# First a grid of ln(1 + decayed count): for each half-life, this device's requests and then the others'.
HALF_LIVES = 4.0 ** np.arange(8, 1, -1)
STEPS = len(HALF_LIVES)
CHANNELS = 2
GRID_COUNT = STEPS * CHANNELS

# Then the item. ln(1 + x) of: its requests; the same, each weighted by how much its device was asking for
# unknown items; the devices that made them; and the time since its last and its first request.
TOTAL, NOVEL, REQUESTERS, IDLE, AGE = range(GRID_COUNT, GRID_COUNT + 5)
# Its size, in doublings above the usual.
SIZE = AGE + 1
# How items like it have fared here, as ln(requests that came / requests that counts predicted): those of
# its size; those with its count and idle time; the same a little later; the same at any later time; and
# those with its idle time, only lately, which shows a sudden change.
SIZE_LIFT, LIFT_NOW, LIFT_SOON, LIFT_LATER, LIFT_LATELY = range(SIZE + 1, SIZE + 6)
# Then what is the same for all items. ln of: the horizon; the requests heard so far; the share of them that
# were this device's; the share for unknown items; the same, only lately. Last, the share of repeats that
# came from a new device.
HORIZON, CLOCK, OWN_SHARE, NOVELTY, NOVELTY_LATELY, SPREAD = range(LIFT_LATELY + 1, LIFT_LATELY + 7)

MIN_HORIZON, MAX_HORIZON = 16, 30_000
FEATURE_COUNT = SPREAD + 1
STATIC_COUNT = FEATURE_COUNT - GRID_COUNT
