"""What a record is like, before any model: coverage, faults, trend, memory and components."""
