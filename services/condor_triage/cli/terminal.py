"""What commands tell on standard error."""

import sys
import time
from collections.abc import Iterable
from typing import Self

import click

from condor_triage.report.text import printable

APPEARS_AFTER = 1
REDRAW_EVERY = 0.2
CLEAR_TO_END = "\x1b[K"


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)


class ProgressLine:
    """Appears only on a terminal, and only once a run has taken a moment."""

    def __enter__(self) -> Self:
        self._due = time.monotonic() + APPEARS_AFTER if sys.stderr.isatty() else float("inf")
        return self

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{CLEAR_TO_END}", err=True, nl=False)

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, words: str) -> None:
        if self.due:
            self._due = time.monotonic() + REDRAW_EVERY
            click.echo(f"\r{printable(words)}{CLEAR_TO_END}", err=True, nl=False)
