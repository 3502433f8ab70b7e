"""docs/configuration.md, from the settings' docstrings."""

import json
from collections.abc import Iterator
from typing import get_args, get_origin

from pydantic import BaseModel, ByteSize, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from condor_triage.config.settings import Settings
from condor_triage.messages.control import Match
from tools.descriptions import descriptions
from tools.kinds_page import row

HEAD = """\
# Configuration

<!-- Written by `make generate` from condor_triage/config. -->

Nothing needs to be set for `analyze`, or for `watch` on an HTCondor host. Flags override environment variables, which
override the TOML file named by `--config` or `CONDOR_TRIAGE_CONFIG`; packages use `/etc/condor-triage/settings.toml`.
`kafka.servers` is `servers` under `[kafka]` in the file, and `CONDOR_TRIAGE_KAFKA_SERVERS` in the environment, where
lists are separated by commas and tables cannot be set. An unknown setting in the file is an error. No secret appears in
a log. `condor-triage check` tests the result.
"""


def page() -> str:
    return HEAD + "\n".join(_section("", Settings)) + "\n"


def _section(heading: str, model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    model.model_rebuild()
    tables = {name: inner for name, field in model.model_fields.items() if (inner := _model_in(field.annotation))}
    yield from ("", f"## {heading or 'Top level'}", "", "| Setting | Default | Meaning |", "|-|-|-|")
    for name, field in model.model_fields.items():
        meaning = _meaning(model, name)
        if name not in tables or meaning:
            yield row(f"`{field.alias or name}`", "" if name in tables else _default(name, field), meaning)
    for name, inner in tables.items():
        many = get_origin(model.model_fields[name].annotation)
        place = f"{prefix}{name}"
        title = {list: f"[[{place}]]", dict: f"[{place}.NAME]"}.get(many, f"[{place}]")
        yield from _section(f"`{title}`", inner, f"{place}.NAME." if many is dict else f"{place}.")


def _meaning(model: type[BaseModel], name: str) -> str:
    if name in Match.model_fields and issubclass(model, Match):
        return "Patterns, as in [a silence](on-call.md#planned-maintenance)."
    return descriptions(model).get(name) or model.model_fields[name].description or ""


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and get_origin(annotation) is None:
        return annotation if issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _default(name: str, field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if name == "state":
        return "`/var/lib/condor-triage` for root, else `~/.local/state/condor-triage`"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if isinstance(value, ByteSize):
        return f'`"{value.human_readable()}"`'
    return "" if value in (None, "", [], {}) else f"`{json.dumps(to_jsonable_python(value))}`"
