"""The kinds of input that a bundle's networks can take."""

from forebay_device.forecast.inputs.table import TableInputs

AnyInputs = TableInputs
