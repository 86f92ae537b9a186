import click

from agent.console import json_option, print_json, printable


@click.command("failover")
@click.argument("faults", nargs=-1, type=click.Choice(["carrier", "black-hole", "loss", "slow"]))
@json_option
def command(faults: tuple[str, ...], as_json: bool) -> None:
    """Show the real agent leave a failing link, in namespaces.

    Your own network is not touched. It needs Linux, iproute2 and nftables, and root or user namespaces.
    """
    import os
    import sys
    from dataclasses import asdict

    from agent.errors import UserError

    if sys.platform != "linux":
        raise UserError("network namespaces need Linux; try 'rat-agent demo'")

    from controller.lab.failover import MEANINGS
    from controller.lab.hosts import become_root, require_programs
    from controller.lab.show import show_failovers

    require_programs()
    if os.geteuid():
        become_root([sys.executable, "-m", "controller", *sys.argv[1:]])
    scenes = show_failovers(faults or tuple(MEANINGS))
    if as_json:
        print_json({"failovers": [asdict(scene) for scene in scenes]})
        return
    click.echo(
        "A device has two links, and a client that connects every 25 ms. Then the link in use fails.\n"
    )
    for scene in scenes:
        outcome = f"served over the other link after {scene.failover_s:.2f} s"
        click.echo(f"  {MEANINGS[scene.fault]:<22}{outcome}   ({printable(scene.reason)})")
