"""The `update` section of `status`."""

from forebay_device.messages.base import Message


class UpdateStatus(Message):
    """Where the station's model updates stand."""
