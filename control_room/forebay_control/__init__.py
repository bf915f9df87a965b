"""The subscriber: a web page, a terminal view and feeds for other systems."""
