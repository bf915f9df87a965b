"""JSON Schemas of the messages, from the types that stations send."""

from typing import Any

from forebay_device.messages.kinds import KINDS, TRANSFERS


def schemas() -> dict[str, dict[str, Any]]:
    """By kind of message."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        kind: dialect | message.model_json_schema() for kind, message in (KINDS | TRANSFERS).items()
    }
