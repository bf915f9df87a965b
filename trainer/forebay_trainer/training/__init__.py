"""From a record to a bundle."""
