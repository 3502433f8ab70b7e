"""Reads the settings: flags over the environment over the file."""

import difflib
import logging
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from condor_triage.config.settings import Settings
from condor_triage.errors import UserError

PREFIX = "CONDOR_TRIAGE_"
log = logging.getLogger(__name__)
Place = tuple[str, ...]


def load_settings(path: Path | None = None, flags: Mapping[str, object] | None = None) -> Settings:
    """`flags` has dotted names, such as `shipper.logs`; None means not given."""
    values = _read_file(path) if path else {}
    origins: dict[Place, str] = {}
    places = _variable_places()
    for variable, text in sorted(os.environ.items()):
        if variable in places and text:
            _put(values, places[variable], text)
            origins[places[variable]] = variable
        elif variable.startswith(PREFIX) and text and variable != f"{PREFIX}CONFIG":
            log.warning("%s is not a setting, and is ignored%s", variable, _hint(variable, places))
    for name, value in (flags or {}).items():
        if value is not None:
            place = tuple(name.split("."))
            _put(values, place, value)
            origins[place] = "command line"
    try:
        settings = Settings.model_validate(values, extra="forbid")
    except ValidationError as error:
        raise UserError(_explain(error, origins, str(path or "settings"))) from None
    _expand_homes(settings)
    return settings


def _expand_homes(value: object) -> None:
    """No shell has seen a `~` in the file, or in a unit's environment."""
    if isinstance(value, list):
        for item in value:
            _expand_homes(item)
    elif isinstance(value, BaseModel | dict):
        table = value if isinstance(value, dict) else vars(value)
        for name, item in table.items():
            if isinstance(item, Path):
                table[name] = Path(os.path.expanduser(item))
            else:
                _expand_homes(item)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: not valid TOML: {error}{_remedy(text, str(error))}") from None


def _remedy(text: str, complaint: str) -> str:
    """For what pasting and typing do to a file. It never quotes the line, which may hold a secret."""
    place = re.search(r"at line (\d+), column (\d+)", complaint)
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
    if rest.startswith("```"):
        return "; delete the lines with ```"
    if not rest[:1].isascii():
        return f"; that is a {unicodedata.name(rest[0], 'character').lower()}, so type the line again in plain ASCII"
    unquoted = complaint.startswith(("Invalid value", "Expected newline"))
    return "; text and sizes go between double quotes" if unquoted else ""


def _variable_places() -> dict[str, Place]:
    places: list[Place] = []
    for name, field in Settings.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            places += [(name, key) for key in field.annotation.model_fields]
        else:
            places.append((name,))
    return {PREFIX + "_".join(place).upper(): place for place in places}


def _put(values: dict[str, Any], place: Place, value: object) -> None:
    for section in place[:-1]:
        values = values.setdefault(section, {})
        if not isinstance(values, dict):
            raise UserError(f"{section} must be a table: write [{section}] above its settings")
    values[place[-1]] = value


def _explain(error: ValidationError, origins: Mapping[Place, str], file: str) -> str:
    lines = []
    for problem in error.errors():
        place = tuple(str(step + 1 if isinstance(step, int) else step) for step in problem["loc"])
        cause = problem["msg"]
        if problem["type"] == "extra_forbidden":
            cause = f"no such setting{_setting_hint(place)}"
        lines.append(f"{origins.get(place[:2], file)}: {'.'.join(place)}: {cause.removeprefix('Value error, ')}")
    return "\n".join(lines)


def _setting_hint(place: Place) -> str:
    """TOML puts a top-level setting that is added at the end of a file into the last table."""
    known = _variable_places().values()
    if place[-1:] in known and len(place) > 1:
        return f"; the top-level `{place[-1]}` goes above the first [table]"
    beside = [other[-1] for other in known if other[:-1] == place[:-1]] if place[1:] else Settings.model_fields
    return _hint(place[-1], beside)


def _hint(typed: str, names: Iterable[str]) -> str:
    by_rest = {name.removeprefix(PREFIX): name for name in names}
    close = difflib.get_close_matches(typed.removeprefix(PREFIX), by_rest, 1, 0.75)
    return f"; did you mean {by_rest[close[0]]}?" if close else ""
