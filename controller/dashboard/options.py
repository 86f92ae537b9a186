import click

listen_option = click.option(
    "--listen",
    metavar="HOST[:PORT]",
    help="The dashboard's address. Default: 127.0.0.1:7080. It has no login, so keep it on loopback.",
)
