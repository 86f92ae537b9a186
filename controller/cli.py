import click

from agent.console import Verbs

verbs = Verbs(
    "controller.commands",
    name="rat-controller",
    help="Study link selection and caching on simulated networks, live or in virtual time.\n\n"
    "Start with 'rat-controller compare hetnet'.",
)
click.version_option(package_name="rat-agent")(verbs)
main = verbs.run
