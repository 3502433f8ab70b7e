"""Takes expressions apart as text, and has HTCondor evaluate the parts."""

import importlib
import os
import re
import sys
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from condor_triage.queue.ads import Ad, as_number, is_literal

NO_EVALUATOR = "HTCondor's Python package (pip install htcondor, for Linux) is missing"
MAX_NESTING = 100
_WITHOUT_CONFIGURATION = {
    "CONDOR_CONFIG": "ONLY_ENV",
    "_CONDOR_NO_DNS": "true",
    "_CONDOR_NETWORK_HOSTNAME": "localhost",
    "_CONDOR_NETWORK_INTERFACE": "127.0.0.1",
}
STRING = r'"(?:[^"\\]|\\.)*+"'
_STRUCTURE = re.compile(rf"{STRING}|[(\[{{}}\])]|&&|\|\||=\?=|\?")
_REFERENCE = re.compile(rf"{STRING}|(?<![\w.])(?:(my|target)\.)?([a-z_]\w*+)(?!\s*+\()", re.IGNORECASE | re.ASCII)
_KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt", "my", "target"})
CLOCK = re.compile(r"\btime\(\)|(?<![.\w\"])CurrentTime\b", re.IGNORECASE)
_EVAL = re.compile(r"\beval\s*\(", re.IGNORECASE)


class Reference(NamedTuple):
    scope: str
    """`my`, `target` or empty."""
    key: str


class Unparsable(Exception):
    """HTCondor does not take this for an expression."""


def has_evaluator() -> bool:
    return find_spec("htcondor2") is not None


@cache
def htcondor() -> Any:
    """Only this import gives the evaluator HTCondor's scoping and functions. Unconfigured, it looks up no name."""
    before = dict(os.environ)
    if "htcondor2" not in sys.modules:
        os.environ.update(_WITHOUT_CONFIGURATION)
    try:
        return importlib.import_module("htcondor2")
    finally:
        for name in _WITHOUT_CONFIGURATION.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


@lru_cache(50_000)
def conditions(expression: str, nesting: int = 0) -> tuple[str, ...]:
    """The parts that must all be true."""
    expression = expression.strip()
    depth, start, parts, first_closed = 0, 0, [], 0
    for token in _STRUCTURE.finditer(expression):
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth -= 1
            first_closed = first_closed or (0 if depth else token.end())
        elif depth == 0 and token[0] in ("||", "?"):
            return (expression,)
        elif depth == 0 and token[0] == "&&":
            parts.append(expression[start : token.start()])
            start = token.end()
    if nesting > MAX_NESTING or depth:
        return (expression,)
    if parts:
        return tuple(part for side in (*parts, expression[start:]) for part in conditions(side, nesting + 1))
    enclosed = expression.startswith("(") and first_closed == len(expression)
    return conditions(expression[1:-1], nesting + 1) if enclosed else (expression,)


@lru_cache(50_000)
def references(expression: str) -> tuple[Reference, ...]:
    """One for each time that an attribute is named."""
    if is_literal(expression):
        return ()
    if _EVAL.search(expression):  # it may name attributes within strings
        expression = expression.replace('"', " ")
    found = (Reference(scope.lower(), name.lower()) for scope, name in _REFERENCE.findall(expression) if name)
    return tuple(reference for reference in found if reference.key not in _KEYWORDS)


def bare(expression: str) -> Reference | None:
    """The attribute, if the expression is nothing else."""
    named = references(expression)
    return named[0] if len(named) == 1 and _REFERENCE.fullmatch(expression) else None


@lru_cache(50_000)
def parsed(expression: str, now: int) -> Any:
    """Saved ads are judged at the time at which they were saved."""
    classad = htcondor().classad
    try:
        return classad.ExprTree(CLOCK.sub(str(now), expression))
    except (classad.ClassAdException, ValueError):
        raise Unparsable(expression) from None


def class_ad(pairs: tuple[tuple[str, str | None], ...], now: int) -> Any:
    """An attribute that does not parse is left out."""
    classad = htcondor().classad
    try:
        written = ";".join(f"'{key}'={value}" for key, value in pairs if value is not None)
        return classad.ClassAd(f"[{CLOCK.sub(str(now), written)}]")
    except (classad.ClassAdException, ValueError):
        ad = classad.ClassAd()
        for pair in pairs if len(pairs) > 1 else ():
            ad.update(class_ad((pair,), now))
        return ad


def is_true(tree: Any, own: Any, other: Any) -> bool:
    value = _value(tree, own, other)
    return type(value) in (bool, int, float) and bool(value)  # the bindings' Undefined is an int that equals 2


def _value(tree: Any, own: Any, other: Any) -> object:
    try:
        return tree.eval(own, other)
    except (htcondor().classad.ClassAdException, ValueError):
        return None


def amount(ad: Ad, key: str) -> float | None:
    """The value of an attribute such as RequestMemory, which may be an expression of others in its ad."""
    if (value := as_number(ad.get(key))) is not None or key not in ad or not _can_evaluate():
        return value
    keys = [key]
    for known in keys:
        keys += {name for _, name in references(ad[known]) if name in ad}.difference(keys)
    return _amount(tuple((name, ad[name]) for name in keys))


_can_evaluate = cache(has_evaluator)


@lru_cache(10_000)
def _amount(pairs: tuple[tuple[str, str], ...]) -> float | None:
    value: Any = _value(parsed(f"'{pairs[0][0]}'", 0), class_ad(pairs, 0), None)
    return float(value) if type(value) in (int, float) and abs(value) < 2**63 else None
