import pytest

from benchmarks.chaos.faults import FAULTS
from benchmarks.chaos.rig import faketime_library
from benchmarks.chaos.run import run_chaos
from tests.support import needs


@needs("ip", "nft", "mosquitto", "chattr", root=True)
@pytest.mark.skipif(not faketime_library(), reason="needs libfaketime")
def test_every_kind_of_fault_once():
    # How soon a device is back online is for `make chaos` to judge; here it only has to come back.
    watch, injected = run_chaos(len(FAULTS), seed=1, offline_limit_s=25)
    assert len(injected) == len(FAULTS)
    assert watch.violations == []
    assert watch.downloads["whole"]
