import json
import operator
import os

import pytest
from distributed import LocalCluster

from agent.errors import UserError
from controller import sweep as sweep_module
from controller.sweep import sweep
from tests.support import CONTROLLER, free_port, run

COMPARE = ["compare", "hole", "--seeds", "1-2", "--devices", "10", "--seconds", "80", "--json"]


def local_cluster(workers):
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers, threads_per_worker=2, scheduler_kwargs={"dashboard": False}, **options
    )


def test_one_core_many_cores_and_a_dask_cluster_give_equal_results():
    with local_cluster(workers=1) as cluster:
        ways = ["--workers", "1"], ["--workers", "2"], ["--dask", cluster.scheduler_address]
        alone, together, remote = (json.loads(run(CONTROLLER, *COMPARE, *way).stdout) for way in ways)
        assert cluster.scheduler.n_tasks == len(remote["runs"]) == 14
        with pytest.raises(ZeroDivisionError):
            sweep(operator.truediv, [(1, 0)], dask=cluster.scheduler_address)
    assert alone == together == remote


def test_a_cluster_that_is_missing_or_empty_is_named(monkeypatch):
    monkeypatch.setattr(sweep_module, "CONNECT_TIMEOUT_S", 0.2)
    with pytest.raises(UserError, match="no Dask scheduler"):
        sweep(abs, [(1,)], dask=f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.undo()
    monkeypatch.setattr(sweep_module, "WORKER_TIMEOUT_S", 0.2)
    with local_cluster(workers=0) as cluster, pytest.raises(UserError, match="no worker"):
        sweep(abs, [(1,)], dask=cluster.scheduler_address)


def test_results_before_a_failure_are_handed_over():
    done = {}
    with pytest.raises(ZeroDivisionError):
        sweep(operator.truediv, [(6, 2), (1, 0)], workers=1, on_result=done.__setitem__)
    assert done == {0: 3}


def test_a_worker_that_dies_is_named():
    with pytest.raises(UserError, match="worker process was killed"):
        sweep(os._exit, [(1,), (1,)], workers=2)
