from pathlib import Path

import click

from agent.console import config_option, json_option, print_json, printable

File = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("traces", nargs=-1, required=True, type=click.Path(path_type=Path, exists=True))
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="NAME",
    help="learner, paper-q, max-sinr, random, wifi-first, failover, clairvoyant, learner-no-states, "
    "learner-no-q, or FILE.py:CLASS. Repeat it, or use commas, for several. Default: the first seven.",
)
@click.option("--profile", metavar="NAME", help="balanced (the default), calls or bulk.")
@click.option("--metered", multiple=True, metavar="LINK", help="Treat this link as metered. May be repeated.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For the policies that draw lots.")
@click.option("--decisions", type=File, help="Write time_s,link for one trace and one policy (the learner).")
@click.option("--report", type=File, help="Write an HTML page with each link's rate and the choices made.")
@json_option
@config_option
def command(
    traces: tuple[Path, ...],
    policies: tuple[str, ...],
    profile: str | None,
    metered: tuple[str, ...],
    seed: int,
    decisions: Path | None,
    report: Path | None,
    as_json: bool,
    config_file: Path | None,
) -> None:
    """Score policies on recorded traces.

    TRACES are CSV files, or folders of them, with the columns time_s, link and throughput_mbps, and
    optionally rat, signal_dbm, sinr_db, rtt_ms and metered. 'rat-agent record' writes one.
    """
    from agent.config import load_config
    from agent.replay import output, session
    from agent.report_page import check_writable

    config = load_config(config_file, {"selection": {"profile": profile}})
    recordings = session.read_all(traces, config, metered)
    names = session.choose_policies(policies, config, len(recordings), for_decisions=decisions is not None)
    check_writable(decisions, recordings)
    check_writable(report, [*recordings, decisions])
    results = session.replay_all(recordings, names, config.selection, seed, one_order=decisions is not None)
    if decisions:
        output.write_decisions(decisions, results)
    if report:
        from agent.replay.report import write_report

        write_report(report, results)
    for warning in output.warnings(results):
        click.echo(f"rat-agent: {printable(warning)}", err=True)
    if as_json:
        print_json(output.as_json(results))
    else:
        click.echo(output.as_text(results))
