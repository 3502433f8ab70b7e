"""What the docstring under each field says. Pydantic can read them too, but that slows every command's start."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


@cache
def descriptions(model: type) -> dict[str, str]:
    """By field, inherited ones included."""
    found = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("condor_triage."):
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            for field, below in pairwise([*definition.body, None]):
                match field, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[name] = inspect.cleandoc(text)
                    case ast.AnnAssign(ast.Name(name)), _:
                        found.pop(name, None)
    return found
