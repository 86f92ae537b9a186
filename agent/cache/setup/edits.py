"""Changes to another program's config file that can be undone to the byte."""

import re
import stat
from pathlib import Path

from agent.storage import write_atomically

_BEGIN = "# Added by 'rat-agent cache setup'; its --undo removes this."
_END = "# End of what rat-agent added."
_SET_ASIDE = "# Before rat-agent: "
_BLOCK = re.compile(rf"\r?\n?^{re.escape(_BEGIN)}.*?^{re.escape(_END)}", re.M | re.S)


def without_setting(text: str) -> str:
    return re.sub(rf"^{_SET_ASIDE}", "", _BLOCK.sub("", text), flags=re.M)


def with_setting(text: str, lines: str, section: str | None) -> str:
    """`lines` go at the end, or else are one `key = value` that replaces that key in `[section]`."""
    text = without_setting(text)
    header = section and re.search(rf"^\ufeff?[ \t]*\[[ \t]*{section}[ \t]*\][^\r\n]*", text, re.M)
    if not header:
        at = len(text.removesuffix("\n").removesuffix("\r"))
        return (
            text[:at]
            + _block(f"[{section}]\n{lines}" if section else lines, at)
            + (text[at:] if text else "\n")
        )
    following = re.compile(r"^[ \t]*\[", re.M).search(text, header.end())
    end = following.start() if following else len(text)
    key = lines.partition(" ")[0].replace("-", "[-_]")
    own = re.sub(rf"^(?=[ \t]*{key}[ \t]*[=:])", _SET_ASIDE, text[header.end() : end], flags=re.M | re.I)
    return text[: header.end()] + _block(lines, header.end()) + own + text[end:]


def _block(lines: str, at: int) -> str:
    return ("\n" if at else "") + f"{_BEGIN}\n{lines}\n{_END}"


def read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


def write(path: Path, text: str) -> None:
    """An empty text removes the file."""
    real = path.resolve()
    if not text.strip() and not path.is_symlink():
        path.unlink(missing_ok=True)
        return
    mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else 0o644
    real.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_atomically(real, text.encode(errors="surrogateescape"))
    except OSError as error:
        error.filename = path  # not the temporary name
        raise
    real.chmod(mode)
