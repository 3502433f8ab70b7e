import pytest

from condor_triage.config.loading import load_settings
from condor_triage.errors import UserError


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('```toml\npool = "hunter2"\n```\n', "delete the lines with ```"),
        ('# ours\r\npool =\u00a0"hunter2"\r\n', "line 2, column 7.*no-break space"),
        ("pool = \u201chunter2\u201d\n", "left double quotation mark"),
        ("pool = hunter2\n", "between double quotes"),
        ("budget = 2GiB\n", "between double quotes"),
        ('pool = "hunter2', "Unterminated string"),
    ],
)
def test_the_error_names_the_cause_and_not_the_value(tmp_path, text, remedy):
    (tmp_path / "settings.toml").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=remedy) as raised:
        load_settings(tmp_path / "settings.toml")
    assert "hunter2" not in str(raised.value)


def test_a_tilde_is_the_home_directory_in_every_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CONDOR_TRIAGE_EMAIL_CA_FILE", "~/ca")
    (tmp_path / "settings.toml").write_text(
        'state = "~/state"\n'
        'slack.named_webhook_files.ops = "~/hook"\n'
        'collector.pools = [{address = "cm.example.org", token_file = "~/token"}]\n'
    )
    read = load_settings(tmp_path / "settings.toml")
    paths = [read.state, read.slack.named_webhook_files["ops"], read.collector.pools[0].token_file, read.email.ca_file]
    assert paths == [tmp_path / name for name in ("state", "hook", "token", "ca")]
