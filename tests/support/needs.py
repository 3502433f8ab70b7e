"""What tests do about programs that a machine lacks."""

import os
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("TRIAGE_TEST_TOOLS") or Path.home() / ".cache" / "condor-triage-tests")
"""Where tests keep the daemons and servers that they install."""


def unavailable(reason):
    """Skips on a contributor's machine; in CI, where everything must run, fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
