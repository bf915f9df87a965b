"""What a single cell or heading means: names, units, zones, numbers and dates."""
