"""Building blocks of the settings."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Section(BaseModel):
    # A misspelt setting is an error, and errors never echo a value, which may be a secret.
    model_config = ConfigDict(extra="forbid", defer_build=True, hide_input_in_errors=True)


def _split_commas(value: object) -> object:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_split_commas)]
"""A TOML list, or one text with commas as in an environment variable."""
