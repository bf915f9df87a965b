"""The `[[sensor]]` tables of station.toml."""
