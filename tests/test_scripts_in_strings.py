"""Benchmarks and slow tests hand scripts to other processes. No linter reads those, and CI does not run them."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
IMPORT = re.compile(r"from (condor_triage[\w.]*) import (\w+(?:, \w+)*)")


def imports_in_strings(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from ((module, name) for module, names in IMPORT.findall(node.value) for name in names.split(", "))


def test_what_they_import_exists():
    paths = [path for folder in ("benchmarks", "tests", "tools") for path in (ROOT / folder).rglob("*.py")]
    imports = [(path.name, *each) for path in paths for each in imports_in_strings(path)]
    assert imports
    missing = [each for each in imports if not hasattr(__import__(each[1], fromlist=[each[2]]), each[2])]
    assert missing == []
