"""A file as the commands take it: its features, target, groups and times, with notes on what was done."""

import codecs
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parzen._data.categories import without_serial_numbers
from parzen._engine import Floats, Integers
from parzen._tables.columns import set_aside
from parzen._tables.columns.choice import is_text
from parzen._tables.columns.dates import notation_of
from parzen._tables.columns.kinds import as_feature, read_numbers
from parzen._tables.columns.schema import Schema
from parzen._tables.columns.target import check_shares_a_class, read_target, read_target_like
from parzen._tables.columns.vectors import vector_length
from parzen._tables.messages import Quoting, listed, name_of_source, naming_source, quoted
from parzen._tables.read.chunk import Chunk
from parzen._tables.read.closing import whole_table
from parzen._tables.read.column import Context, Format
from parzen._tables.read.frame import frame_of, notes_on_file, notes_on_kinds
from parzen._tables.read.notes import Notes
from parzen._tables.read.options import FILE_ORDER, Options, find_column
from parzen._tables.read.sources import Source
from parzen._tables.read.typer import Typed, type_columns

NOT_NUMBERS = "text"
"""Why a column of categories is set aside where there is no target: a density needs numbers."""


@dataclass
class Table:
    """A table that has been read. Each array has the shape (n_rows,).

    Attributes
    ----------
    features
        Numbers and times as floats, and categories as pandas' categorical type.
    labels
        The classes or, as floats, a numeric target. None without a target.
    groups, times
        The columns that ``--group`` and ``--time`` name.
    lines
        Each row's number in the file.
    identifiers
        The column that names the rows, as text.
    notes
        What was read, guessed and set aside, in sentences for the user.
    typed
        The features as `read_table` types them, and then the columns that were set aside.
    """

    schema: Schema
    features: pd.DataFrame
    labels: Any
    groups: NDArray[Any] | None
    lines: Integers
    identifiers: NDArray[Any] | None
    notes: list[str]
    times: Floats | None = None
    typed: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def is_numeric(self) -> bool:
        """Whether the target is a number, and not classes."""
        return self.labels is not None and self.labels.dtype.kind == "f"


def load_table(name: str, options: Options, labelled: bool, columns: Sequence[str] = ()) -> Table:
    """Read a `Source` whole.

    Unless it is `labelled`, it has no target, and only numbers and dates are features. If `columns` are
    given, they are the features.
    """
    with naming_source(name):
        # A name may itself hold a comma, which only the header can show.
        expected = (*columns, *(part for given in columns for part in given.split(",")))
        source = Source(name, options, in_memory=True)
        whole = whole_table(source, replace(options, expected=expected), source.notes)
        return table_of(whole, options, source, labelled, columns)


def load_like(name: str, options: Options, like: Table) -> Table:
    """Read a second table with the first one's columns and classes."""
    with naming_source(name):
        source = Source(name, like.schema.expecting(options), in_memory=True)
        whole = whole_table(source, source.options, source.notes)
        table = table_like(whole, like.schema.context(options, source.notes, source.delimiter), like)
        if like.labels is not None and not like.is_numeric:
            check_shares_a_class(table.labels, like.labels)
    table.notes = notes_on_second_file(source)
    return table


def notes_on_second_file(source: Source) -> list[str]:
    """Return the notes on a file that is read like another, each with the file's name."""
    return [f"{name_of_source(source.name)}: {note}" for note in source.notes]


def table_like(whole: Chunk, context: Context, like: Table) -> Table:
    """Do the work of `load_like` on rows that are in memory."""
    schema = like.schema
    labels = None
    if (target := schema.target_in(whole)) is not None:
        usual = schema.format_of(schema.target_name, context)
        whole, labels, _ = read_target_like(whole, target, context, like.labels, usual)
    features = schema.features(whole, context)
    return Table(schema, features, labels, None, whole.lines, whole.identifiers(schema.identifier), [])


def table_of(
    whole: Chunk, options: Options, source: Source | None, labelled: bool, columns: Sequence[str] = ()
) -> Table:
    """Do the work of `load_table` on rows that are in memory, and came from `source` if from one file."""
    names = whole.names
    context = source.context() if source else Context(options, Notes())
    opening = notes_on_file(whole, source)

    def find(name: str | None) -> int | None:
        return None if name is None else find_column(names, name)

    is_file_order = options.time == FILE_ORDER and FILE_ORDER not in names
    time = None if is_file_order else find(options.time)
    group, identifier = find(options.group), find(options.identifier)
    chosen = [
        find_column(names, name)
        for given in columns
        for name in ([given] if given in names else given.split(","))
    ]
    declared = {find_column(names, name) for name in options.category}
    wanted = {*chosen, *declared, *map(find, options.keep)}

    target, labels, formats = None, None, {}
    if labelled:
        target = len(names) - 1 if options.target is None else find_column(names, options.target)
        (whole, labels, formats[names[target]]), note = read_target(whole, target, context)
        opening.insert(1, note)
    taken = {target, group, identifier, *map(find, options.drop)}
    candidates = chosen or [position for position in range(len(names)) if position not in taken]
    typed = type_columns(whole, candidates, declared | (set() if chosen else whole.categories), context)
    # The calendar of later rows is known in advance, so a time that is a date stays a feature.
    typed = [
        each for each in typed if each.position != time or each.kind == "date" or notation_of(each.cells)
    ]
    reasons = _reasons_to_set_aside(typed, wanted, labelled, options)
    if text := next(
        (each for each in typed if chosen and each.kind == "category" and not each.is_unit), None
    ):
        raise ValueError(f"the column {quoted(text.cells.name)} holds text, and a density needs numbers.")
    used = [each for each, reason in zip(typed, reasons, strict=True) if not reason]
    unused = [(each, reason) for each, reason in zip(typed, reasons, strict=True) if reason]
    _check_features(used, unused)
    if identifier is None:
        identifier = _find_identifier(typed, reasons, wanted)

    features = frame_of([as_feature(each.cells, each.kind) for each in used])
    formats |= {each.cells.name: each.format for each in used if each.kind != "category"}
    schema = Schema(
        names=list(features),
        kinds=[each.kind for each in used],
        positions=[each.position for each in used],
        width=len(names),
        has_header=whole.has_header,
        target=target,
        target_name=None if target is None else names[target],
        identifier=None if identifier is None else names[identifier],
        categories={
            name: cells.cat.categories.tolist() for name, cells in features.select_dtypes("category").items()
        },
        **_conventions(formats, context, source),
    )
    notes: list[str] = []
    groups = None if group is None else _read_groups(whole, group, context, notes)
    times = np.arange(float(len(whole.lines))) if is_file_order else _read_times(whole, time, context)
    notes = [
        *opening,
        *context.notes,
        *notes,
        *_notes_on_kinds(used),
        *_notes_on_gaps(features, unused, labelled),
    ]
    all_columns = frame_of([each.cells for each in (*used, *(each for each, _ in unused))])
    identifiers = whole.identifiers(schema.identifier)
    return Table(schema, features, labels, groups, whole.lines, identifiers, notes, times, all_columns)


def _reasons_to_set_aside(
    typed: list[Typed], wanted: set[Any], labelled: bool, options: Options
) -> list[Any]:
    """Return why each column is no feature, or None. The flags and the command add to the general rule."""
    reasons = [None if each.position in wanted else set_aside.why_set_aside(each.cells) for each in typed]
    for at, (each, reason) in enumerate(zip(typed, reasons, strict=True)):
        if reason == set_aside.CONSTANT and options.keeps_constants:
            reasons[at] = None
        if each.kind == "category" and not labelled:
            reasons[at] = reasons[at] or NOT_NUMBERS
    return reasons


def _find_identifier(typed: list[Typed], reasons: list[Any], wanted: set[Any]) -> int | None:
    """Return the position of the first identifier, or else of the first column of names."""
    if set_aside.IDENTIFIER in reasons:
        return typed[reasons.index(set_aside.IDENTIFIER)].position
    texts = (each for each in typed if each.kind == "category" and each.position not in wanted)
    return next((each.position for each in texts if set_aside.names_the_rows(each.cells)), None)


def _check_features(used: list[Typed], unused: list[tuple[Typed, str]]) -> None:
    if not used:
        cause = "; ".join(f"{quoted(each.cells.name)} is {reason}" for each, reason in unused)
        raise ValueError(f"no feature is left: {cause or 'there is one column'}. Try --keep, or --delimiter.")
    ((name, count),) = Counter(each.cells.name for each in used).most_common(1)
    if count > 1:
        raise ValueError(f"more than one column is named {quoted(name)}. Rename one.")


def _conventions(formats: dict[str, Format], context: Context, source: Source | None) -> dict[str, Any]:
    """Return the fields of a `Schema` that say how the file is written."""
    options = context.options
    # A column that showed no decimal mark or order of dates may have the file's in another one.
    decimal = options.decimal or (min(context.decimal_marks) if len(context.decimal_marks) == 1 else None)
    dates = options.dates or min(context.date_orders, default=None)
    encoding = codecs.lookup(source.encoding).name if source and source.encoding else "utf"
    return {
        "missing": options.missing,
        "keep_case": options.keep_case,
        "dates": dates,
        "formats": {
            name: replace(found, decimal=found.decimal or decimal, dates=found.dates or dates)
            for name, found in formats.items()
        },
        "delimiter": context.delimiter,
        "encoding": None if encoding.startswith(("utf", "ascii")) else encoding,
    }


def _read_groups(whole: Chunk, position: int, context: Context, notes: list[str]) -> NDArray[Any]:
    """Return each row's group. If every row has a name of its own, the names' starts are the groups."""
    groups = type_columns(whole, [position], {position}, context)[0].cells
    _check_complete(groups, whole, "--group needs a group")
    starts = without_serial_numbers(groups) if groups.is_unique else groups
    if groups.is_unique and 1 < starts.nunique() < len(groups):
        note = f"No two rows have the same {quoted(groups.name)}, so its start makes the groups"
        note += f": {starts.nunique():,}"
        notes.append(Quoting(f"{note}, such as {quoted(starts.iloc[0])}.", f"{note}."))
        return starts.to_numpy(object)
    return groups.to_numpy(object)


def _read_times(whole: Chunk, position: int | None, context: Context) -> Floats | None:
    if position is None:
        return None
    times, *units = type_columns(whole, [position], set(), context)
    if times.kind == "category" or units:
        name = quoted(times.cells.name)
        raise ValueError(f"--time needs dates, times or numbers, but the column {name} holds other text.")
    _check_complete(times.cells, whole, "--time needs a time")
    return read_numbers(times.cells).values


def _check_complete(cells: pd.Series, whole: Chunk, need: str) -> None:
    if cells.isna().any():
        line = whole.lines[cells.isna().argmax()]
        raise ValueError(f"{need} for each row, but {quoted(cells.name)} has none on line {line}.")


def _notes_on_kinds(used: list[Typed]) -> list[str]:
    """Say which columns are not numbers. What the reader calls categories may be read in two more ways."""
    kinds = {
        at: "vectors" if vector_length(each.cells) else "text"
        for at, each in enumerate(used)
        if each.kind == "category" and (vector_length(each.cells) or is_text(each.cells))
    }
    return notes_on_kinds([each._replace(kind=kinds.get(at, each.kind)) for at, each in enumerate(used)])


def _notes_on_gaps(features: pd.DataFrame, unused: list[tuple[Typed, str]], labelled: bool) -> Iterator[str]:
    """Say which columns were set aside, and which cells are missing."""
    names_by_reason = defaultdict(list)
    for each, reason in unused:
        names_by_reason[reason].append(each.cells.name)
    for reason, names in names_by_reason.items():
        yield f"Set aside as {reason}: {listed(names)}{' (--keep overrides)' * (reason != NOT_NUMBERS)}."
    missing = features.isna().sum()
    if missing.any():
        effect = "those rows are kept" if labelled else "rows with one are left out"
        yield f"Missing cells: {missing.sum():,}, in {listed(missing.index[missing > 0].tolist())}; {effect}."
