"""A replay's results as a table, as JSON, and as a file of decisions."""

import csv
from collections.abc import Iterator
from pathlib import Path

from agent.formats.cells import text_cell
from agent.replay.clairvoyant import CLAIRVOYANT
from agent.replay.session import Results
from agent.scores import policy_table
from radio_backends.replay import SWITCH_COST_S

RULES = (
    f"A switch forfeits {SWITCH_COST_S} s. Starved is below 1 Mbit/s. "
    f"{CLAIRVOYANT} knows the future, so it is a bound."
)


def as_json(results: Results) -> dict[str, object]:
    return {"policies": results.scores(), "traces": len(results.recordings), "seconds": results.seconds}


def as_text(results: Results) -> str:
    return f"{summary(results)}\n\n{policy_table(results.scores())}\n\n{RULES}"


def summary(results: Results) -> str:
    count = len(results.recordings)
    return f"{count} trace{'s' * (count != 1)}, {results.seconds:,} s."


def warnings(results: Results) -> Iterator[str]:
    yield from dict.fromkeys(run.fault for runs in results.played.values() for run in runs if run.fault)
    if any(score["unknown_share"] for score in results.scores().values()):
        yield (
            "seconds in which the chosen link's throughput is unknown are not scored, "
            "so policies may be scored on different seconds"
        )


def write_decisions(path: Path, results: Results) -> None:
    (recording,), ((run,),) = results.recordings.values(), results.played.values()
    names = [text_cell(link) for link in recording.links]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["time_s", "link"])
        for time_s, link in zip(recording.time_s.tolist(), run.links[:, 0].tolist(), strict=True):
            writer.writerow([f"{time_s:.15g}", names[link]])
