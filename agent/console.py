"""What both commands share: verbs that load on demand, common options, and one-line errors."""

import importlib
import json
import math
import pkgutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from agent.errors import UserError
from models.errors import ModelError
from radio_backends.errors import BackendError

Command = TypeVar("Command", bound=Callable[..., Any])

#: Faults of the input or the machine, which deserve one line and no traceback.
USER_ERRORS = (UserError, BackendError, ModelError, OSError)

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path, dir_okay=False),
    envvar="RAT_AGENT_CONFIG",
    help="TOML config. Default: rat-agent/config.toml in ~/.config, then in /etc.",
)
state_dir_option = click.option(
    "--state-dir",
    type=click.Path(path_type=Path, file_okay=False),
    help="The daemon's state folder, in place of the config's. Each daemon needs its own.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
broker_option = click.option("--broker", metavar="HOST[:PORT]", help="The MQTT broker to use.")


class FiniteRange(click.FloatRange):
    """NaN passes every bound of click's own range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def world_options(speed: float) -> Callable[[Command], Command]:
    """--seed and --speed of a live simulation."""
    seed_option = click.option(
        "--seed", type=click.IntRange(0), default=1, show_default=True, help="Fixes the world."
    )
    speed_option = click.option(
        "--speed",
        type=FiniteRange(0.2, 10_000),
        default=speed,
        show_default=True,
        help="Simulated seconds per second.",
    )
    return lambda command: seed_option(speed_option(command))


def listed(entries: Iterable[str]) -> list[str]:
    """The names of an option that may be repeated or hold commas, each once."""
    return list(dict.fromkeys(name.strip() for entry in entries for name in entry.split(",")))


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def printable(text: object) -> str:
    """Text from a file or the network, with nothing left that a terminal or a log would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


class Verbs(click.Group):
    """Each module of `package` is a verb, and names it `command`."""

    def __init__(self, package: str, **options: Any) -> None:
        super().__init__(context_settings={"help_option_names": ["-h", "--help"]}, **options)
        self._package = importlib.import_module(package)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(self._package.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{self._package.__name__}.{cmd_name}").command
        return command

    def run(self) -> NoReturn:
        try:
            sys.exit(self.main(prog_name=self.name, standalone_mode=False))
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
            sys.exit(0)
        except click.UsageError as error:
            verb = error.ctx.command_path if error.ctx else self.name
            self._fail(f"{error.format_message()} See '{verb} --help'.", 2)
        except click.Abort:
            sys.exit(130)
        except OSError as error:
            remedy = "; run this as its owner, or with sudo" * isinstance(error, PermissionError)
            self._fail(f"{error.filename}: {error.strerror}{remedy}" if error.filename else error, 1)
        except (click.ClickException, *USER_ERRORS) as error:
            self._fail(error, 1)

    def _fail(self, message: object, exit_code: int) -> NoReturn:
        click.echo(f"{self.name}: {printable(message)}", err=True)
        sys.exit(exit_code)
