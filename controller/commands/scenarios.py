import click

from agent.console import json_option, print_json
from agent.errors import UserError


@click.command()
@click.argument("name", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List the built-in scenarios, or print one.

    'rat-controller scenarios hetnet > mine.toml' starts a file of your own, with every key explained.
    """
    from controller.hetnet.scenario import built_in, built_in_names, load_scenario

    if name is None:
        descriptions = {name: load_scenario(name).description for name in built_in_names()}
        if as_json:
            print_json(descriptions)
        else:
            click.echo("\n".join(f"{name:<9}{text}" for name, text in descriptions.items()))
    elif as_json:
        print_json(load_scenario(name).model_dump(mode="json"))
    elif path := built_in(name):
        click.echo(path.read_bytes(), nl=False)
    else:
        raise UserError(f"no built-in scenario is named {name!r}; there are {', '.join(built_in_names())}")
