import pytest

from condor_triage.analyze.run import observations
from condor_triage.config.settings import Settings
from condor_triage.logs.redaction import redact
from tests.logs.reading import line, read, samples, stream
from tests.support import recordings

SECRET = "s3cr3tS3cr3ts3cr3t"


@pytest.mark.parametrize(
    "text",
    [
        f"claim <192.0.2.1:9618>#1700000000#12#{SECRET} is gone",
        f'<192.0.2.1:9618?sock=startd_1>#1700000000#12#[Encryption="YES";Integrity="YES";]{SECRET}',
        f'SessionKey:<192.0.2.1:9618>#[CryptoMethods="AES";]{SECRET}',
        f'ClaimId = "{SECRET}"',
        f'TransferKey = "1#{SECRET}"',
        f"token eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.{SECRET} refused",
        f"Authorization: Bearer {SECRET}",
        f"https://hooks.slack.com/services/T0/B0/{SECRET}",
        f"xoxb-1-{SECRET}",
        f"davs://bob:{SECRET}@data.example.org/x",
        f"https://s3.example.org/b?X-Amz-Signature={SECRET}&a=1",
        f"osdf:///x?authz=Bearer%20{SECRET}",
        f'Environment = "A=1 API_TOKEN={SECRET}"',
        f"password='{SECRET}'",
        f'AwsSecret = "{SECRET}"',
        f"About to exec /bin/tool -p {SECRET}",
        f"Using wrapper /opt/wrap to exec /bin/tool {SECRET}",
        f"Create_Process(/bin/tool,a, {SECRET}, ...) failed: (errno=2: 'No such file or directory')",
        f"Failed to execute '/bin/tool' with arguments {SECRET}: (errno=2: 'No such file or directory')",
        f"Attempting to run: '/usr/bin/singularity exec image.sif tool {SECRET}'.",
        f"Runnning: /usr/bin/docker create -e K={SECRET} image",
        f"Env = A=1 B={SECRET}",
        f'Arguments = "x {SECRET}"',
        f'103 1.0 Environment "B={SECRET}"',
        f"https://{SECRET}@git.example.org/x",
        f"https://bob:a/b{SECRET}@git.example.org/x",
        f"https://blob.example.org/x?sv=1&anything={SECRET}",
        f"https://example.org/x#access={SECRET}",
        f"/execute/dir_1/x?sv=1&sig={SECRET}",
        f"--password {SECRET}",
        f"curl -u bob:{SECRET} x",
        f"--api-key={SECRET}",
        f'{{"refresh_token":"{SECRET}"}}',
        f'{{\\"client_secret\\": \\"{SECRET}\\"}}',
        f"Authorization: Basic {SECRET}",
        f"X-Auth-Token: {SECRET}",
    ],
)
def test_secrets_go_from_text_and_from_samples(text):
    assert SECRET not in redact(text)
    assert redact(redact(text)) == redact(text)
    [sample] = samples(read(line(0, f"Child pid 1 {text}")), "child")
    assert sample.text.endswith(redact(text))


def test_the_systems_error_stays_when_the_arguments_go():
    text = "Failed to execute '/bin/tool' with arguments a: b: (errno=13: 'Permission denied')"
    assert redact(text) == "Failed to execute '/bin/tool' with arguments [redacted]: (errno=13: 'Permission denied')"


@pytest.mark.parametrize("cut", [0, 1])
def test_arguments_with_line_breaks_reach_no_record(cut):
    raw, parts = [], [line(0, "About to exec /bin/sh -c a"), f"failed {SECRET}\n{SECRET}\n" + line(9, "Child pid 1")]
    reader = stream("starter", on_raw=raw.append)
    batches = [batch for part in (parts if cut else ["".join(parts)]) for batch in reader.feed(part.encode())]
    assert samples(batches, "child")[0].before == ["[redacted]", "[redacted]"]
    assert not any(SECRET.encode() in record.encode() for record in (*batches, *raw))


def test_no_argument_or_url_credential_of_real_jobs_is_loaded():
    folder, raw = recordings.inputs("healthy_user_text"), []
    assert any(b"hunter2" in path.read_bytes() for path in folder.rglob("StarterLog*"))
    records = list(observations([folder], Settings(timezone="UTC"), raw.append))
    assert raw
    assert not any(b"hunter2" in record.encode() for record in (*records, *raw))


@pytest.mark.parametrize(
    "text",
    [
        "Request was NOT accepted for claim <192.0.2.1:9618>#1700000000#12#...",
        'PublicClaimId = "<192.0.2.1:9618>#1700000000#12#..."',
        "TOKEN: No token found; authentication methods TOKEN,FS",
        "https://data.example.org:8443/a/b failed",
        "command socket at <192.0.2.1:9618?addrs=192.0.2.1-9618&alias=ap1.example.org&sock=schedd_1>",
        "About to exec /bin/true",
        "CCBID 192.0.2.1:9618#44 is not registered",
    ],
)
def test_other_text_stays(text):
    assert redact(text) == text
