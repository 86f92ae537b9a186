import click

from agent.console import Verbs

verbs = Verbs(
    "agent.commands",
    name="rat-agent",
    help="Keep this device on its best uplink, and share downloads with nearby devices.\n\n"
    "Start with 'rat-agent demo'. On a real machine, 'rat-agent run' only watches until you add --steer.",
)
click.version_option(package_name="rat-agent")(verbs)
main = verbs.run
