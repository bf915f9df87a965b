"""The one error that users see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class ForebayError(Exception):
    """Bad input or a refusal. The text names the cause and, where there is one, the fix."""


def explain(error: "ValidationError", most: int = 5) -> str:
    """A validation failure as one line that names each field at fault, never its value."""
    faults = []
    for fault in error.errors()[:most]:
        place = ".".join(map(str, fault["loc"]))
        text = fault["msg"].removeprefix("Value error, ")
        text = "unknown setting" if fault["type"] == "extra_forbidden" else text
        faults.append(f"{place}: {text}" if place else text)
    return "; ".join(faults)
