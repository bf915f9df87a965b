"""The station daemon: sample, check, store, forecast, alarm and publish."""
