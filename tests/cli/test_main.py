"""Finding a command, and completing one in a shell."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from condor_triage.cli.main import LIVE_PACKAGES, main

WITHOUT_LIVE = f"""
import sys
sys.modules.update(dict.fromkeys({sorted(LIVE_PACKAGES)}))
from condor_triage.cli.main import main
main(prog_name="condor-triage")
"""


def without_live(*arguments):
    return subprocess.run([sys.executable, "-c", WITHOUT_LIVE, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("s", ["setup", "silence", "search", "ship", "serve"]),
        ("--v", ["--version"]),
        ("watch --log", []),
        ("analyze --timezone america/chic", ["America/Chicago"]),
        ("explain slow_d", ["slow_dns"]),
    ],
)
def test_completion_works_without_the_live_extra(typed, offered, monkeypatch):
    monkeypatch.setenv("_CONDOR_TRIAGE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"condor-triage {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    done = without_live()
    assert (done.stdout.split(), done.stderr) == ([f"plain,{word}" for word in offered], "")


def test_a_live_command_says_what_to_install():
    done = without_live("serve")
    assert (done.returncode, "pip install '.[live]'" in done.stderr) == (2, True)


def test_a_misspelt_command_gets_a_hint():
    assert "'analyze'" in CliRunner().invoke(main, ["analyse"]).stderr
