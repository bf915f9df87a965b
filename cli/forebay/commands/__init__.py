"""The subcommands: options and printing only.

Each imports what it needs inside its function, so that `--help` is instant and a station never
loads the trainer.
"""
