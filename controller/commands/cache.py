import dataclasses
import functools
from pathlib import Path

import click

from agent.console import json_option, listed, print_json

POLICIES = ("placement", "lru", "lfu", "lru-local", "belady", "counts")
_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command(short_help="Compare caching policies on a file of requests.")
@click.argument("requests_file", metavar="REQUESTS.csv", type=_FILE)
@click.option(
    "--devices", required=True, type=click.IntRange(1, 1000), metavar="N", help="Client c is device c mod N."
)
@click.option(
    "--cache-bytes", required=True, type=click.IntRange(0, 10**15), metavar="B", help="Each device's cache."
)
@click.option(
    "--contacts", "contacts_file", type=_FILE, help="Who is near whom: time_s,a,b. Default: one LAN."
)
@click.option(
    "--linger-s",
    type=click.IntRange(0, 10**9),
    default=0,
    metavar="S",
    help="Let each contact outlast its slot by this long.",
)
@click.option(
    "--policy",
    "policies",
    metavar="NAME",
    callback=lambda context, option, entries: tuple(
        click.Choice(POLICIES).convert(name, option, context) for name in listed(entries)
    ),
    multiple=True,
    default=POLICIES[:-1],
    help="placement, lru, lfu, lru-local, belady, or counts (placement without its model). "
    "Repeat it, or use commas, for several. Default: the first five.",
)
@click.option("--model", "model_file", type=_FILE, help="An ONNX demand model in place of the shipped one.")
@json_option
def command(
    requests_file: Path,
    devices: int,
    cache_bytes: int,
    contacts_file: Path | None,
    linger_s: int,
    policies: tuple[str, ...],
    model_file: Path | None,
    as_json: bool,
) -> None:
    """Replay REQUESTS.csv (time_s,device,item,bytes) on simulated devices, and show where each policy
    gets the bytes from. The first half of the requests warms the caches, the second is measured."""
    from agent.formats.contacts import read_contacts
    from agent.formats.requests import read_named_requests
    from controller.caching.simulator import simulate
    from controller.caching.summary import print_outcomes
    from controller.sweep import sweep
    from models.demand.model import DemandModel

    model = DemandModel(model_file) if model_file else None
    requests, clients = read_named_requests(requests_file)
    contacts = read_contacts(contacts_file, clients) if contacts_file else None
    jobs = [(policy, requests, devices, cache_bytes, contacts, model) for policy in policies]
    # One policy takes nearly all the time, so more processes would gain nothing.
    results = sweep(functools.partial(simulate, linger_s=linger_s), jobs, title="Replaying", workers=1)
    outcomes = dict(zip(policies, results, strict=True))
    if as_json:
        shares = {policy: dataclasses.asdict(outcome) for policy, outcome in outcomes.items()}
        print_json(
            {"policies": shares, "requests": len(requests), "devices": devices, "cache_bytes": cache_bytes}
        )
    else:
        print_outcomes(outcomes, f"{len(requests):,} requests, {devices} devices of {cache_bytes:,} bytes")
