"""What the commands say besides their results: notes, progress and errors, all on standard error."""

import atexit
import errno
import gc
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from parzen._jit import JitDisabledError
from parzen._tables.messages import printable

BAR_STEPS = 1000
HOLDS_ROWS = "The model file holds the table's rows, so share it only as you would the table."


def say(notes: Iterable[object]) -> None:
    """Print each note on a line of its own."""
    for note in notes:
        click.echo(printable(note), err=True)


@contextmanager
def progress_bar(hidden: bool = False) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that shows the share done and the stage, if standard error is a terminal."""
    bar: Any
    with click.progressbar(
        length=BAR_STEPS,
        file=sys.stderr,
        hidden=hidden or not sys.stderr.isatty(),
        item_show_func=lambda stage: stage,
        show_eta=False,
        width=24,
    ) as bar:

        def show(done: float, stage: str) -> None:
            bar.update(round(done * BAR_STEPS) - bar.pos, stage)

        yield show
        show(1.0, "done")


@contextmanager
def _one_line_messages() -> Iterator[None]:
    """Show a warning, or an error that the user can mend, as one line with no traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say([message])
            yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        raise click.UsageError(f"{printable(error.format_message())} See --help.") from error
    except (ValueError, JitDisabledError) as error:
        raise click.ClickException(printable(error)) from error
    except MemoryError as error:
        raise click.ClickException("There is not enough memory. Use fewer rows or columns.") from error
    except OSError as error:
        if error.errno == errno.EPIPE:  # As after "| head". Click ends quietly on it.
            raise
        problem = f"{error.filename}: {error.strerror}." if error.filename else error
        raise click.ClickException(printable(problem)) from error


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Spare the collector the millions of objects that imports make: a fifth of a small job's time."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], 100_000), *usual[1:])
    atexit.register(gc.freeze)  # Python collects several times as it ends.
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class Commands(click.Group):
    """A group of commands whose errors take one line."""

    def make_context(self, *arguments: Any, **named: Any) -> click.Context:
        """Parse the group's own arguments."""
        with _one_line_messages():
            return super().make_context(*arguments, **named)

    def invoke(self, ctx: click.Context) -> Any:
        """Parse a command's arguments, and run it."""
        with _one_line_messages(), _seldom_collecting():
            return super().invoke(ctx)
