"""Reads a TOML file into a pydantic model, with errors that name the file, the key and the cause."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from agent.errors import UserError
from agent.formats.toml_file import read_toml as read_toml
from agent.paths import with_home

Model = TypeVar("Model", bound=BaseModel)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder / with_home(path)


#: A path in a TOML file. A relative one starts from that file's folder.
ConfigPath = Annotated[Path, AfterValidator(_beside_the_file)]


def laid_over(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, and other values replaced. None, which TOML lacks, changes nothing."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = laid_over(base[key], value)
        elif isinstance(value, Mapping):  # not by recursion, which a file's nesting could exhaust
            merged[key] = {name: entry for name, entry in value.items() if entry is not None}
        elif value is not None:
            merged[key] = value
    return merged


def validate(model: type[Model], table: dict[str, Any], path: Path) -> Model:
    """`table`, which was read from `path`, as a `model`."""
    try:
        return model.model_validate(table, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise UserError(f"{path}: {_describe(model, error.errors()[0])}") from None


def _describe(model: type[BaseModel], error: ErrorDetails) -> str:
    key = ".".join(f"{part!s:.60}" for part in error["loc"])
    if error["type"] == "extra_forbidden":
        known = _keys_at(model, error["loc"][:-1])
        close = difflib.get_close_matches(str(error["loc"][-1])[:60].lower(), known, n=1)
        remedy = f"did you mean {close[0]}?" if close else f"known keys are {', '.join(known)}"
        return f"{key}: unknown key; {remedy}"
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] != "value_error" and isinstance(error["input"], str | int | float):
        cause += f", not {error['input']!r:.60}"
    return f"{key}: {cause}" if key else cause


def _keys_at(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    for step in place:
        # Other steps are list indexes and the names that users give to tables.
        if field := model.model_fields.get(str(step)):
            model = _model_in(field.annotation) or model
    return list(model.model_fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
