"""What a command says beside its results."""

import click


def say(note: str) -> None:
    click.echo(note, err=True)


def silence_log() -> None:
    import structlog

    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
