import pytest

from condor_triage.logs.redaction import redact
from tests.logs.reading import line, read, samples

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
    ],
)
def test_secrets_go_from_text_and_from_samples(text):
    assert SECRET not in redact(text)
    assert redact(redact(text)) == redact(text)
    [sample] = samples(read(line(0, f"Child pid 1 {text}")), "child")
    assert sample.text.endswith(redact(text))


@pytest.mark.parametrize(
    "text",
    [
        "Request was NOT accepted for claim <192.0.2.1:9618>#1700000000#12#...",
        'PublicClaimId = "<192.0.2.1:9618>#1700000000#12#..."',
        "TOKEN: No token found; authentication methods TOKEN,FS",
        "https://data.example.org:8443/a/b failed",
        "CCBID 192.0.2.1:9618#44 is not registered",
    ],
)
def test_other_text_stays(text):
    assert redact(text) == text
