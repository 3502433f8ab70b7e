"""Follows `$(NAME)` in saved settings, where HTCondor cannot be asked."""

import re
from collections.abc import Mapping

MAX_DEPTH = 10
MAX_LENGTH = 100_000
DIRECTORIES = ("SPOOL", "LOG", "EXECUTE")
DEFAULTS = {name: f"$(LOCAL_DIR)/{name.lower()}" for name in DIRECTORIES}
MACRO = re.compile(r"(?<!\$)\$\(([\w.]+)(?::([^()]*))?\)")


def expanded(name: str, values: Mapping[str, str]) -> str | None:
    """None if it rests on a default, or on a function of the configuration language, that is not known here."""

    def value_of(macro: re.Match[str]) -> str:
        inner = macro[1].upper()
        value = values.get(inner, DEFAULTS.get(inner, macro[2]))
        return macro[0] if value is None else value

    text = f"$({name})"
    for _ in range(MAX_DEPTH):
        if sum(map(len, map(value_of, MACRO.finditer(text)))) > MAX_DEPTH * MAX_LENGTH:
            return None
        text = MACRO.sub(value_of, text)
        if "$(" not in text:
            break
    return None if re.search(r"\$\w*\(", text) else text


def directories(values: Mapping[str, str]) -> dict[str, str]:
    """Those of SPOOL, LOG and EXECUTE that can be worked out."""
    return {name: path.rstrip("/") for name in DIRECTORIES if (path := expanded(name, values)) and path[0] == "/"}


def users_of(name: str, values: Mapping[str, str]) -> list[str]:
    """The settings that depend on this one: as a macro, or as an attribute in an expression."""
    found = [name]
    for used in found:
        word = re.compile(rf"(?<![\w/-]){re.escape(used)}(?![\w/-])", re.IGNORECASE)
        found += [other for other, value in values.items() if other not in found and word.search(value)]
    return found[1:]


def words(value: str | None) -> set[str]:
    """The items of a list, in upper case."""
    return set((value or "").upper().replace(",", " ").split())
