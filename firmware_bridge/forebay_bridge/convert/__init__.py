"""A sensor's number to the channel's value."""
