"""Putting a user's file, names and cells into a message."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

LONGEST_QUOTE = 60
MOST_LISTED = 8


class Quoting(str):
    """A note that quotes a row's cells. They may identify someone, so a page shows the `discreet` form."""

    discreet: str

    def __new__(cls, text: str, discreet: str = "") -> "Quoting":
        note = super().__new__(cls, text)
        note.discreet = discreet
        return note


def quoted(value: object) -> str:
    """Return a value as text in quotes, cut short if it is long."""
    text = str(value)
    if len(text) > LONGEST_QUOTE:
        text = text[: LONGEST_QUOTE - 3] + "..."
    return repr(text)


def listed(items: Sequence[object], most: int = MOST_LISTED, spell: Callable[[Any], str] = quoted) -> str:
    """Return the first few items, by default in quotes, and the number of the others."""
    text = ", ".join(map(spell, items[:most]))
    return f"{text} and {len(items) - most:,} more" if len(items) > most else text


def printable(text: object) -> str:
    """Return one line, with no control character that a terminal would obey."""
    line = " ".join(str(text).splitlines())
    return "".join(character if character.isprintable() else " " for character in line)


def name_of_source(source: str) -> str:
    """Return what to call the file that the user named."""
    return "Standard input" if source == "-" else source


@contextmanager
def naming_source(source: str) -> Iterator[None]:
    """Put the file's name before any ValueError's message. That is why those here begin in lower case."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name_of_source(source)}: {error}") from error


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, such as "1 cell" or "2 cells"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
