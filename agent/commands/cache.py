from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from agent.console import config_option, json_option, print_json
from agent.errors import UserError


def _config_file(own: Path | None) -> Path | None:
    """Options may come before the subcommand too. One that was typed wins over RAT_AGENT_CONFIG."""
    context = click.get_current_context()
    if context.get_parameter_source("config_file") is ParameterSource.COMMANDLINE:
        return own
    parent = context.parent
    given: Path | None = parent.params.get("config_file") if parent else None
    return given or own


def _report(
    config_file: Path | None, as_json: bool, words: Callable[[Any], str], action: str, **arguments: Any
) -> None:
    from agent.cache.access import ask_cache

    parent = click.get_current_context().parent
    answer = ask_cache(_config_file(config_file), action, **arguments)
    print_json(answer) if as_json or (parent and parent.params.get("as_json")) else click.echo(words(answer))


@click.group("cache", invoke_without_command=True)
@config_option
@json_option
@click.pass_context
def command(context: click.Context, config_file: Path | None, as_json: bool) -> None:
    """Show the cache and its members; list, clear, or set up pip and the like."""
    if not context.invoked_subcommand:
        context.forward(show)


@command.command()
@config_option
@json_option
def show(config_file: Path | None, as_json: bool) -> None:
    """What is held, who the members are, and where bytes came from (the default)."""
    from agent.cache.text import overview

    _report(config_file, as_json, overview, "show")


@command.command("list")
@click.option("--count", type=click.IntRange(1, 10_000), default=100, show_default=True, help="How many.")
@config_option
@json_option
def list_items(count: int, config_file: Path | None, as_json: bool) -> None:
    """The items held, most recently used first."""
    from agent.cache.text import listing

    _report(config_file, as_json, listing, "list", count=count)


@command.command()
@config_option
@json_option
def clear(config_file: Path | None, as_json: bool) -> None:
    """Delete this device's items, index pages and request history."""
    from agent.cache.text import item_count
    from agent.text import byte_count

    def words(freed: Any) -> str:
        return f"Deleted {item_count(freed['items'])}, {byte_count(freed['freed_bytes'])}."

    _report(config_file, as_json, words, "clear")


@command.command()
@click.argument(
    "tool", type=click.Choice(["pip", "uv", "apt", "huggingface", "containers"], case_sensitive=False)
)
@click.option("--apply", is_flag=True, help="Write the setting into the tool's config.")
@click.option("--undo", is_flag=True, help="Put the tool's config back as it was.")
@click.option("--upstream", metavar="URL", help="Where downloads come from. Default: ask the tool.")
@click.option("--registry", metavar="NAME", help="For containers. Default: the one that short names use.")
@config_option
@json_option
def setup(
    tool: str,
    apply: bool,
    undo: bool,
    upstream: str | None,
    registry: str | None,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Print the setting that sends a tool's downloads through the cache; apply or undo it."""
    from agent.cache.setup.steps import set_up, undo_setup

    if apply and undo:
        raise UserError("give --apply or --undo, not both")
    config_file = _config_file(config_file)
    outcome = undo_setup(tool) if undo else set_up(config_file, tool, upstream, registry, apply)
    print_json(outcome.facts) if as_json else click.echo(outcome.words)
