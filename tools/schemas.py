"""A JSON Schema for each published message."""

import json

from pydantic.alias_generators import to_snake
from pydantic.json_schema import GenerateJsonSchema

from condor_triage.messages.base import Message
from condor_triage.messages.checkpoint import CheckpointPart, Progress
from condor_triage.messages.control import Acknowledgement, Horizon, Mark, SignedOut, Silence, Told, Watched
from condor_triage.messages.coverage import Coverage
from condor_triage.messages.dead_letter import DeadLetter
from condor_triage.messages.incident import Incident
from condor_triage.messages.observations import Observation
from condor_triage.messages.placement import Claim
from condor_triage.messages.raw import RawLines
from condor_triage.messages.rule_settings import RuleSettings
from condor_triage.notifier.destinations.webhook import Notification
from tools.descriptions import descriptions

PUBLISHED: dict[str, type[Message] | type[RuleSettings]] = {
    to_snake(model.__name__): model
    for model in (
        *Observation.__args__,
        RawLines,
        Incident,
        CheckpointPart,
        Progress,
        Silence,
        Acknowledgement,
        Mark,
        Watched,
        SignedOut,
        Told,
        Horizon,
        Coverage,
        RuleSettings,
        DeadLetter,
        Claim,
        Notification,
    )
}


class Described(GenerateJsonSchema):
    def model_schema(self, schema):
        return _described(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema):
        return _described(super().dataclass_schema(schema), schema["cls"])


def _described(json_schema: dict, model: type) -> dict:
    for name, text in descriptions(model).items():
        json_schema["properties"][name]["description"] = text
    return json_schema


def files() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | model.model_json_schema(schema_generator=Described), indent=2)
        + "\n"
        for name, model in PUBLISHED.items()
    }
