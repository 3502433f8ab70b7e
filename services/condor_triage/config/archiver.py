"""Settings of the archive."""

from pydantic import ByteSize, Field, SecretStr

from condor_triage.config.section import Section


class ArchiveSettings(Section):
    enabled: bool = True
    """Whether `watch` archives too."""
    url: str = ""
    """A directory, or `s3://BUCKET/PREFIX`; one for each bus. S3 needs the `s3` extra and the rights to list, get, put
    and delete. Default: `archive` under `state`."""
    keep_days: int = Field(default=90, ge=1)
    """A day is deleted once it is this old, and the archive has been written on as many days since its last change."""
    max_size: ByteSize | None = Field(default=None, ge=1)
    """Beyond this the oldest day is deleted, down to 90%: its lines, then observations, then incidents. Default: half
    of `budget`, or 100 GiB with `url`."""
    flush_seconds: float = Field(default=30, ge=0, le=240)
    """How long records may wait on the bus before they are written, and `search` finds them."""
    s3_endpoint: str = ""
    """The server's URL, for storage other than Amazon's."""
    s3_region: str = ""
    """Default: as the AWS tools find it."""
    s3_access_key: str = ""
    """Default: as the AWS tools find it, such as in AWS_ACCESS_KEY_ID."""
    s3_secret_key: SecretStr = SecretStr("")
    """The secret that goes with `s3_access_key`."""
