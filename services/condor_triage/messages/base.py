"""What all messages have in common."""

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
MAX_RECORD_BYTES = 900_000  # under Kafka's default limit of 1 MiB, with room for its framing


class Model(BaseModel):
    # Unknown fields are ignored so that services can be upgraded in any order.
    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(extra="ignore", defer_build=True, allow_inf_nan=False)


class Message(Model):
    """A whole record on the bus or in the archive."""

    format: int = Field(default=FORMAT, ge=1)
    """Version of the record's layout."""

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Observed(Message):
    """A record in a pool's sequence."""

    pool: str
    source: str
    """The sender, such as `shipper@ap1.example.org`. Order holds only within a source."""
    at: int
    """When it was sent, in epoch seconds by the sender's clock. For saved input, the time that it describes."""
