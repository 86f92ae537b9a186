"""Where the config and the state live when the user does not say, and what a typed path means."""

from pathlib import Path

from platformdirs import user_config_path, user_state_path

from agent.errors import UserError

SYSTEM_CONFIG_FILE = Path("/etc/rat-agent/config.toml")


def default_config_file() -> Path | None:
    candidates = (user_config_path("rat-agent") / "config.toml", SYSTEM_CONFIG_FILE)
    return next((path for path in candidates if path.exists()), None)


def default_state_dir() -> Path:
    return user_state_path("rat-agent")


def with_home(path: Path | str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise UserError(f"{path}: no such home folder is known; write the path in full") from None
