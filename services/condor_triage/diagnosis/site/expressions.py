"""Reads and evaluates a site's condition on an ad. Python parses it; nothing is executed."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from condor_triage.messages.snapshot import Value

MAX_NODES = 200
_ARITHMETIC: dict[type, Callable[[Any, Any], Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_CLASSAD_WORDS = {"&&": " and ", "||": " or ", "!": " not "}
_CLASSAD_SIGN = re.compile(r"""("[^"]*"|'[^']*')|&&|\|\||!(?!=)""")
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class Expression:
    tree: ast.expr
    names: tuple[str, ...]

    def holds(self, values: Mapping[str, Value]) -> bool:
        """As in a ClassAd, case does not matter, and what needs a missing attribute is not true."""
        return bool(_value(self.tree, {name.lower(): value for name, value in values.items()} | _TRUTH))


def parse(text: str) -> Expression:
    """Raises ValueError, in words for the site."""
    source = _CLASSAD_SIGN.sub(lambda sign: sign[1] or _CLASSAD_WORDS[sign[0]], " ".join(text.splitlines())).strip()
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        rest = source[(error.offset or 0) - 1 :][:30] if error.offset else ""
        place = f"at '{rest}'" if rest else "to its end"
        raise ValueError(
            f"cannot be read {place}; write something like TotalHeldJobs > 100 && TotalIdleJobs == 0"
        ) from None
    except (MemoryError, RecursionError):
        raise ValueError("it is nested too deeply") from None
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.expr)]
    if len(nodes) > MAX_NODES:
        raise ValueError(f"it has more than {MAX_NODES} parts")
    for node in nodes:
        if not _is_allowed(node):
            raise ValueError(
                f"'{ast.unparse(node)[:60]}' is not supported; use attributes, numbers, strings, + - * /, "
                "comparisons, && || and !"
            )
    names = tuple(
        dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name) and node.id.lower() not in _TRUTH)
    )
    return Expression(tree, names)


def _is_allowed(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value):
            return isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 2**63)
        case ast.BinOp(_, sign, _):
            return type(sign) in _ARITHMETIC
        case ast.Compare(_, signs, _):
            return all(type(sign) in _COMPARISONS for sign in signs)
        case ast.UnaryOp(sign, _):
            return isinstance(sign, ast.Not | ast.USub)
    return isinstance(node, ast.Name | ast.BoolOp)


def _value(node: ast.expr, values: Mapping[str, Value]) -> Value | None:
    """None is undefined."""
    match node:
        case ast.Constant(value) if isinstance(value, str | int | float):
            return value
        case ast.Name(name):
            return values.get(name.lower())
        case ast.BoolOp(sign, parts):
            results = [_value(part, values) for part in parts]
            decisive = isinstance(sign, ast.Or)
            if any(result is not None and bool(result) == decisive for result in results):
                return decisive
            return None if None in results else not decisive
        case ast.UnaryOp(sign, operand):
            result = _value(operand, values)
            if result is None or isinstance(result, str):
                return None
            return not result if isinstance(sign, ast.Not) else -result
        case ast.BinOp(left, sign, right):
            one, other = _value(left, values), _value(right, values)
            if (
                isinstance(one, int | float)
                and isinstance(other, int | float)
                and (other or not isinstance(sign, ast.Div))
            ):
                return _ARITHMETIC[type(sign)](float(one), float(other))
        case ast.Compare(left, signs, others):
            sides = [_value(side, values) for side in (left, *others)]
            if None not in sides and len({isinstance(side, str) for side in sides}) == 1:
                sides = [side.lower() if isinstance(side, str) else side for side in sides]
                return all(_COMPARISONS[type(sign)](*sides[index : index + 2]) for index, sign in enumerate(signs))
    return None
