"""The flags that commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from parzen._tables.read.options import DELIMITER_BY_NAME, Options
from parzen._tables.report.goals import parse_goals, read_share

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


class Parsed(click.ParamType):
    """A value that a function reads, or refuses with a ValueError."""

    def __init__(self, name: str, read: Callable[[Any], Any]) -> None:
        self.name = name
        self.read = read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return what the function reads."""
        try:
            return self.read(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


SHARE = Parsed("share", read_share)
GOALS = Parsed("goals", parse_goals)


def _read_delimiter(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    delimiter = DELIMITER_BY_NAME.get(value, value)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise click.BadParameter("give one character, or tab or space.")
    return delimiter


FILE_FLAGS = [
    click.option("--delimiter", metavar="CHAR", callback=_read_delimiter, help="What separates the cells."),
    click.option("--decimal", type=click.Choice(".,"), help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="The text's encoding."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="Skip N lines above the table."),
    click.option("--skip-ragged", is_flag=True, help="Skip the rows that have too few or too many cells."),
    click.option("--keep-rows", is_flag=True, help="Read rows that look like totals or remarks as data."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet. [default: the longest visible]"),
    click.option(
        "--dates", type=click.Choice(["day-first", "month-first", "year-first"]), help="How to read 01/02/24."
    ),
    click.option(
        "--first-year",
        type=click.IntRange(1, 9900),
        metavar="YEAR",
        help="The earliest year that two digits can mean.",
    ),
    click.option("--missing", metavar="TEXT", multiple=True, help="Another spelling of a missing cell."),
    click.option("--id", "identifier", metavar="C", help="The column that names the rows."),
]
COLUMN_FLAGS = [
    click.option("--drop", metavar="C", multiple=True, help="Leave out a column."),
    click.option("--keep", metavar="C", multiple=True, help="Use a column that would be set aside."),
]
LABEL_FLAGS = [
    click.option("--category", metavar="C", multiple=True, help="Read a column as categories."),
    click.option("--keep-case", is_flag=True, help="Tell apart categories that differ only in case."),
    click.option("--group", metavar="C", help="Hold out together the rows that share this column's value."),
    click.option(
        "--time",
        metavar="C",
        help="Learn from earlier rows and score later ones: by this column, or by file-order.",
    ),
    click.option("--numeric/--classes", default=None, help="Whether the target is a number or classes."),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        metavar="N",
        default=0,
        help="Chooses the held-out rows. [default: 0]",
    ),
]
target_flag = click.option(
    "--target", metavar="C", help="What to predict: a name, or a position from 0. [default: the last]"
)
results_flag = click.option(
    "-o", "--output", metavar="FILE", help="A CSV or Parquet file. [default: standard output]"
)


def reads_tables(*flags: Decorator) -> Decorator:
    """Add flags to a command. It receives those that are fields of `Options` as one argument, `options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**given: Any) -> None:
            names = [field.name for field in fields(Options) if field.name in given]
            options = Options(**{name: given.pop(name) for name in names})
            command(options=options, **given)

        for flag in reversed(flags):  # As if they stood above the command, in this order.
            flag(with_options)
        return with_options

    return decorate
