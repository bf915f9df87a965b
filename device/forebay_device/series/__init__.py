"""From raw readings to a regular grid: channels, quality checks and gridding."""
