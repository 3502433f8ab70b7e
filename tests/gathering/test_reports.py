"""What a shipper reports of its host."""

import base64
import json
import os
import time

import pytest

from condor_triage.cli.credential_checks import checks
from condor_triage.condor_config.summary import parse_summary, summary_text
from condor_triage.config.settings import Settings
from condor_triage.shipper.reports import growth
from tests.support.host_reports import HEADER, summary


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", "hunter2"),
        ("Site_Api_Key", "hunter2"),
        ("SCHEDD.BOX_CLIENT_SECRET", "hunter2"),
        ("HOOK_ARGS", "-v --password hunter2"),
        ("HOOK_URL", "https://bot:hunter2@example.org/"),
        ("STARTER_JOB_ENVIRONMENT", '"A=1 AWS_SECRET_ACCESS_KEY=hunter2"'),
        ("NAMELESS", "hunter2" + "0aB1" * 8),
    ],
)
def test_a_secret_is_known_by_its_name_or_its_value_and_its_change_still_shows(name, value):
    before, after = (parse_summary(summary({name: text}), b"key")[0] for text in (value, value.replace("r2", "r3")))
    assert "hunter" not in before.model_dump_json()
    assert before != after


def test_other_values_are_kept_and_written_back():
    kept = {"SEC_PASSWORD_FILE": "/etc/condor/pool_password", "SEC_TOKEN_POOL_SIGNING_KEY_FILE": "/etc/k", "A": ""}
    configuration, unread = parse_summary(summary(kept) + "JOB_TRANSFORM_X @=end\n  # a\n  SET B = 1\n@end\nstray\n")
    assert {name: item.value for name, item in configuration.settings.items()} == kept | {
        "JOB_TRANSFORM_X": "# a\nSET B = 1"
    }
    assert (len(unread), parse_summary(summary_text(configuration))) == (1, (configuration, []))
    assert parse_summary(HEADER.format("9.0.1"))[0].version == "9.0.1"


def token(issuer, seconds):
    claims = {"iss": issuer, "sub": "triage@cm", **({"exp": int(time.time()) + seconds} if seconds else {})}
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln\n"


@pytest.mark.parametrize(
    ("tokens", "statuses"),
    [
        (token("cm", 900), ["warning"]),
        (token("cm", -900) + "no.token\n" + token("cm", 90 * 86400), ["ok"]),
        (token("cm", 900) + token("cm", 0), []),
    ],
    ids=["15 minutes", "outlasted", "one never expires"],
)
def test_check_warns_of_our_own_token(tokens, statuses, tmp_path):
    (tmp_path / "token").write_text(tokens)
    found = [
        check
        for check in checks(Settings(collector={"address": ["cm"], "token_file": tmp_path / "token"}))
        if check.subject == "own token"
    ]
    assert [check.status for check in found] == statuses
    assert "e30" not in repr(found)


def test_growth_is_the_deepest_path_with_most_of_it_and_not_the_largest_file(tmp_path):
    for folder in ("old", "7/0", "7/1", "mounted"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "old/history").write_bytes(os.urandom(2_000_000))

    def seen():
        return list(growth.entries([str(tmp_path)], {str(tmp_path / "mounted")}))

    _, before = growth.compare(seen(), None, 0, "space", str)
    for file in ("7/0/a", "7/1/b", "mounted/c", "mounted/d", "mounted/e"):
        (tmp_path / file).write_bytes(os.urandom(100_000))
    with (tmp_path / "old/history").open("ab") as history:
        history.write(os.urandom(10_000))
    [grown], _ = growth.compare(seen(), before, 60, "space", str)
    assert (grown.path, grown.amount) == (str(tmp_path / "7"), pytest.approx(210_000, rel=0.1))


def test_a_walk_ends_at_its_budget(tmp_path, monkeypatch):
    monkeypatch.setattr(growth, "MAX_ENTRIES", 5)
    for number in range(20):
        (tmp_path / str(number)).touch()
    assert len(list(growth.entries([str(tmp_path)], ()))) == 5
