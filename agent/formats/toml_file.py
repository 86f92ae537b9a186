"""Reads a TOML file within its limits. Light on imports, so that `status` is quick."""

import re
import tomllib
from pathlib import Path
from typing import Any

from agent.errors import UserError

MAX_BYTES = 1_000_000
MAX_KEY_PARTS = 100  # tomllib's time grows with their square
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_LONG_KEY = rf"(?<![^\n\[{{,])(?:{_KEY_PART}){{{MAX_KEY_PARTS}}}"


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes; is it the right file?")
    try:
        text = content.decode("utf-8-sig")
        if text.count(".") >= MAX_KEY_PARTS and re.search(_LONG_KEY, text):
            raise UserError(f"{path}: a key has more than the limit of {MAX_KEY_PARTS} parts")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path}: values are nested too deeply") from None
    except ValueError as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None
