from pathlib import Path

import click

from agent.console import config_option, json_option, print_json, printable


@click.command("doctor")
@config_option
@json_option
def command(config_file: Path | None, as_json: bool) -> None:
    """Check this machine: privileges, uplinks, VPNs, resolver, probes.

    It changes nothing. The exit status is 1 if something needs a remedy.
    """
    import asyncio
    from dataclasses import asdict

    from agent.config import load_config
    from agent.errors import UserError
    from radio_backends.findings import radio_findings
    from radio_backends.netlink.findings import uplink_findings

    config = load_config(config_file)
    findings = asyncio.run(uplink_findings(config.probe, config.links, config.steer))
    findings += asyncio.run(radio_findings())
    if config.lending.lend:
        from agent.lending.findings import lending_finding

        findings.append(lending_finding())
    failed = [finding.check for finding in findings if not finding.ok]
    if as_json:
        print_json({"ok": not failed, "findings": [asdict(finding) for finding in findings]})
    for finding in () if as_json else findings:
        click.echo(printable(f"{'ok  ' if finding.ok else 'FIX '} {finding.check}: {finding.detail}"))
        if finding.remedy:
            click.echo(printable(f"       remedy: {finding.remedy}"))
    if failed:
        raise UserError(f"needs a remedy: {', '.join(failed)}")
