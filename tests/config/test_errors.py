import re
import shutil
from importlib.resources import files

import pytest

from condor_triage.config.loading import load_settings
from condor_triage.errors import UserError
from tests.support.processes import triage


@pytest.mark.parametrize("zone", ["UTC0", "CET-1CEST", "{folder}/local"])
def test_a_local_zone_without_a_name_is_a_clear_error(tmp_path, zone):
    shutil.copy(files("tzdata") / "zoneinfo" / "Europe" / "Paris", tmp_path / "local")
    (tmp_path / "SchedLog").write_text("01/02/27 06:16:55 all is well\n")
    env = {"TZ": zone.format(folder=tmp_path), "CONDOR_TRIAGE_TIMEZONE": ""}
    done = triage("analyze", tmp_path / "SchedLog", env=env)
    assert (done.returncode, "--timezone" in done.stderr) == (2, True)


def test_an_error_cannot_drive_the_terminal():
    assert "no\\x1b]0;title\\x07: No such file" in triage("analyze", "no\x1b]0;title\x07").stderr


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('[slack]\nwebhok = "x"', "slack.webhok: no such setting; did you mean webhook?"),
        ('[kafak]\nservers = ["x"]', "kafak: no such setting; did you mean kafka?"),
        ('[slack]\ntimezone = "UTC"', "`timezone` goes above the first [table]"),
    ],
)
def test_a_misspelt_or_misplaced_setting_gets_a_hint(tmp_path, text, hint):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(UserError, match=re.escape(hint)):
        load_settings(tmp_path / "settings.toml")


def test_a_misspelt_variable_gets_a_hint(monkeypatch, caplog):
    monkeypatch.setenv("CONDOR_TRIAGE_KAFKA_SERVER", "x")
    load_settings()
    assert "did you mean CONDOR_TRIAGE_KAFKA_SERVERS?" in caplog.text
