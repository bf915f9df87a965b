"""The training host: archives readings, trains, compares, signs and releases."""
