"""Each verb on random inputs of three sizes, and sweeps on all cores and on Dask. Needs root."""

import json
import os
import resource
import subprocess
import time
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figures import Figures
from benchmarks.growth import measure_growth, show_growth, sizes_of
from benchmarks.sharing.crowd import fill
from controller.lab.daemon import Daemon
from controller.lab.hosts import Lab
from controller.lab.uplinks import Internet
from tests.support import AGENT, CONTROLLER

# Unseeded, so that nothing can have been tuned to it.
rng = np.random.default_rng()


def run(*words):
    return subprocess.run(
        list(map(str, words)), check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ).stdout


def took_s(*words, run=run):
    start_s = time.perf_counter()
    run(*words)
    return time.perf_counter() - start_s


def written(name, header, rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return name


def trace(seconds, links):
    mbps = np.exp(2 + rng.normal(0, 0.1, (seconds, links)).cumsum(axis=0) % 3).round(2)
    rows = (
        (at, f"l{link}", "wifi", -90 + mbps[at, link] // 3, mbps[at, link])
        for at, link in np.ndindex(mbps.shape)
    )
    return written("trace.csv", "time_s,link,rat,signal_dbm,throughput_mbps", rows)


def requests(count):
    items = rng.zipf(1.1, count) % count
    rows = ((at, rng.integers(1000), item, 1000 + item * 7919 % 99_000) for at, item in enumerate(items))
    return written("requests.csv", "time_s,device,item,bytes", rows)


def config(links):
    Path("many.toml").write_text("".join(f"[links.wwan{n}]\nmetered = true\n" for n in range(links)))
    return "many.toml"


def measure_alone(figures):
    replay, cache = (AGENT, "replay", "--policy", "learner"), (CONTROLLER, "cache", "--cache-bytes", 500_000)
    compare = CONTROLLER, "compare", "hetnet", "--seeds", rng.integers(10**6), "--policy", "learner,failover"
    serve = (
        CONTROLLER,
        "serve",
        "--broker-port",
        0,
        "--listen",
        "127.0.0.1:0",
        "--speed",
        10_000,
        "--steps",
        20,
    )
    train = AGENT, "models", "train", "--updates", 50, "-o"
    for what, small, large, words in (
        ("config: links named", 1, 300, lambda n: (AGENT, "config", "--config", config(n))),
        ("replay: seconds of 4 links", 60, 1000, lambda n: (*replay, trace(n, 4))),
        ("replay: links for 600 s", 2, 20, lambda n: (*replay, trace(600, n))),
        ("cache: requests of 12 devices", 100, 1500, lambda n: (*cache, "--devices", 12, requests(n))),
        ("cache: devices for 1,000 requests", 1, 12, lambda n: (*cache, "--devices", n, requests(1000))),
        ("compare: devices for 60 s", 3, 300, lambda n: (*compare, "--devices", n, "--seconds", 60)),
        ("compare: seconds of 48 devices", 30, 300, lambda n: (*compare, "--seconds", n)),
        ("serve: devices for 20 steps", 3, 300, lambda n: (*serve, "--devices", n)),
        ("demo: agents for 0.1 s", 1, 6, lambda n: (AGENT, "demo", "--seconds", 0.1, "--devices", n)),
        (
            "reproduce rat: steps",
            100,
            600,
            lambda n: (CONTROLLER, "reproduce", "rat", "--runs=1", f"--steps={n}"),
        ),
        ("models train: requests", 1000, 2000, lambda n: (*train, f"{n}.onnx", requests(n))),
    ):
        if what.startswith("models") and not find_spec("torch"):
            print(f"  {what}: not measured; it needs the Python package torch")
        else:
            measure_growth(figures, what, small, large, lambda size, words=words: took_s(*words(size)))
    for words in (
        (AGENT, "group", "new", "group.pem"),
        (AGENT, "models", "export", "models"),
        (AGENT, "cache", "setup", "pip", "--upstream", "http://127.0.0.1/simple"),
        (CONTROLLER, "scenarios"),
    ):
        figures.show(" ".join(words[1:3]), took_s(*words), "s")


def measure_beside_a_daemon(figures):
    links, items, times_s = sizes_of(1, 3), sizes_of(10, 5000), defaultdict(list)
    by_links = (
        "status",
        "explain",
        "pin eth0",
        "unpin",
        "report",
        "doctor",
        "record --force trace.csv --seconds 1",
    )
    for link_count, item_count in zip(links, items, strict=True):
        with Lab() as lab:
            internet, device = Internet(lab), lab.host("device")
            for number in range(link_count):
                internet.uplink(device, f"eth{number}")
            daemon = Daemon(lab, device)
            fill(daemon.folder / "state", item_count)
            times_s["run, until it has decided"].append(took_s(run=daemon.start))
            for verb in (*by_links, "cache show", "cache list", "cache clear"):
                times_s[verb].append(took_s(AGENT, *verb.split(), "--config", daemon.config, run=device.run))
    for verb, each_s in times_s.items():
        name, unit, sizes = (
            (verb, "items", items) if "cache" in verb else (verb.split(" --")[0], "links", links)
        )
        show_growth(figures, f"{name}: {unit}", sizes, each_s)


def measure_sweeps(figures):
    cores = os.cpu_count()
    words = CONTROLLER, "compare", "hetnet", "--seeds", f"1-{2 * cores}", "--seconds", 300, "--json"
    before_s, start_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    here = json.loads(run(*words))
    busy = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s) / (
        time.perf_counter() - start_s
    )
    figures.show(
        "a sweep keeps busy, start included", busy, "cores", at_least=0.75 * cores, beside=f"of {cores}"
    )
    if not find_spec("distributed"):
        print("  a sweep on Dask: not measured; it needs the Python package distributed")
        return
    from distributed import LocalCluster

    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=cores, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        there = json.loads(run(*words, "--dask", cluster.scheduler_address))
    differing = sum(a != b for a, b in zip(here["runs"], there["runs"], strict=True))
    figures.show(
        "runs that differ on a local Dask cluster", differing, at_most=0, beside=f"of {len(here['runs'])}"
    )


def main():
    figures = Figures("Verbs: a small input, a large one, and ten times that")
    with TemporaryDirectory() as folder:
        measure_sweeps(figures)
        os.chdir(folder)
        Path("empty.toml").touch()
        os.environ |= {"RAT_AGENT_CONFIG": f"{folder}/empty.toml", "XDG_STATE_HOME": folder, "HOME": folder}
        measure_alone(figures)
        measure_beside_a_daemon(figures)
    figures.finish()


if __name__ == "__main__":
    main()
