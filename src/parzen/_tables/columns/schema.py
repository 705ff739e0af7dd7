"""A table's columns by name and kind, and finding them in another file."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from parzen._estimators.state import State, require
from parzen._tables.columns.kinds import as_feature
from parzen._tables.read.arrow import as_texts
from parzen._tables.read.categories import respell_categories
from parzen._tables.read.chunk import Chunk, are_blank, as_text
from parzen._tables.read.column import VARIOUS, Context, Format
from parzen._tables.read.dates import FIRST_YEAR_OF_POSIX
from parzen._tables.read.frame import frame_of
from parzen._tables.read.notes import Notes
from parzen._tables.read.options import Options, find_column
from parzen._tables.read.split import NO_DELIMITER, RUNS
from parzen._tables.read.typer import KINDS, UNIT_SUFFIX, convert_columns

STORED_FIELDS: dict[str, tuple[str, Any]] = {
    "names": ("names", list),
    "kinds": ("kinds", list),
    "positions": ("positions", list),
    "n_file_columns": ("width", int),
    "has_header": ("has_header", bool),
    "target_position": ("target", int | None),
    "target_name": ("target_name", str | None),
    "identifier": ("identifier", str | None),
    "keep_case": ("keep_case", bool),
    "date_order": ("dates", str | None),
    "delimiter": ("delimiter", str | None),
    "encoding": ("encoding", str | None),
}
"""By their keys in a model file, the fields of a `Schema` that are stored as they are, and their types."""


@dataclass(frozen=True)
class Schema:
    """What another file must hold for a model of this one to apply. Model files store it.

    Attributes
    ----------
    names, kinds, positions
        One for each feature: its name, one of `typer.KINDS`, and its position in the file.
    width
        The number of columns in the file, used or not.
    target, target_name
        The position and the name of the target's column, if there is one.
    identifier
        The name of the column that identifies the rows, if there is one.
    missing, keep_case, dates
        As in `Options`. The order of `dates` may also have been found in the file.
    formats
        By name, how the features and the target were written.
    delimiter, encoding
        Those of a text. An encoding is kept only if it is not one of Unicode's.
    categories
        By name, each feature's known categories. They are not stored here, since the encoder has them.
    """

    names: list[str]
    kinds: list[str]
    positions: list[int]
    width: int
    has_header: bool
    target: int | None = None
    target_name: str | None = None
    identifier: str | None = None
    missing: tuple[str, ...] = ()
    keep_case: bool = False
    dates: str | None = None
    formats: dict[str, Format] = field(default_factory=dict)
    delimiter: str | None = None
    encoding: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def expecting(self, options: Options) -> Options:
        """Add to the options what another file is likely to be, which a few rows of text cannot show."""
        options = replace(
            options,
            usual_delimiter=self.delimiter,
            usual_encoding=self.encoding,
            n_expected=len(set(self.positions)),
        )
        if not self.has_header and options.header is None and set(self.kinds) == {"category"}:
            return replace(options, header=False)
        return replace(options, expected=tuple(map(self._source_of, self.names)) if self.has_header else ())

    def context(self, options: Options, notes: Notes | None = None, delimiter: str | None = None) -> Context:
        """Return the context for another file, with this one's missing cells and its rule on case."""
        options = replace(options, missing=(*options.missing, *self.missing), keep_case=self.keep_case)
        return Context(options, Notes() if notes is None else notes, delimiter, is_training=False)

    def format_of(self, name: str | None, context: Context) -> Format:
        """Return how to read what another file leaves in doubt about a column."""
        usual = self.formats.get(name or "", Format(dates=self.dates, first_year=FIRST_YEAR_OF_POSIX))
        # Another delimiter suggests another program or country.
        delimiters = {self.delimiter, context.delimiter} - {None, NO_DELIMITER}
        return replace(usual, decimal=None) if len(delimiters) > 1 else usual

    def features(self, chunk: Chunk, context: Context) -> pd.DataFrame:
        """Read the features from some rows of another file."""
        features = list(zip(self.names, self.kinds, self._positions_in(chunk), strict=True))
        kinds = {at: kind for _, kind, at in features if kind != "category"}
        formats = {at: self.format_of(name, context) for name, kind, at in features if kind != "category"}
        converted = convert_columns(chunk, kinds, formats, context)
        columns = []
        for name, kind, position in features:
            if kind != "category":
                cells = pd.Series(converted[position].values, copy=True)
            else:
                texts = as_text(chunk.columns[position])
                if self._source_of(name) != name:  # A part of the file may have no units at all.
                    texts = converted[position].units or as_texts([""] * len(texts))
                cells = respell_categories(texts, self.categories.get(name, []), context.options).to_pandas()
            columns.append(as_feature(cells.rename(name), kind))
        return frame_of(columns)

    def with_dates(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return features with their dates as dates, not seconds, so that an encoder finds their calendar."""
        dated = features.copy(deep=False)
        for position in np.flatnonzero(np.array(self.kinds) == "date").tolist():
            dated.isetitem(position, np.rint(features.iloc[:, position].to_numpy() * 1e6).astype("M8[us]"))
        return dated

    def target_in(self, chunk: Chunk) -> int | None:
        """Return the position of the target in another file, or None if this table has none."""
        if self.target is None or self.target_name is None:
            return None
        if self.has_header and chunk.has_header:
            return find_column(chunk.names, self.target_name, by_position=False)
        if len(chunk.names) != self.width:
            raise ValueError(f"it has {len(chunk.names)} columns, but the training table has {self.width}.")
        return self.target

    def _source_of(self, name: str) -> str:
        """Return the name of the file's column behind a feature, which may be that column's units."""
        source = name.removesuffix(UNIT_SUFFIX)
        return source if self.formats.get(source, Format()).unit == VARIOUS else name

    def _positions_in(self, chunk: Chunk) -> list[int]:
        """Find the features by name or, where a header is lacking, by the number of columns."""
        if self.has_header and chunk.has_header:
            names = chunk.filled_names()
            counts = Counter(names)
            exact = {name: position for position, name in enumerate(names) if counts[name] == 1}
            sources = map(self._source_of, self.names)
            return [exact[name] if name in exact else find_column(names, name, False) for name in sources]
        width = len(chunk.names)
        while width > self.width and are_blank(chunk.columns[width - 1]).all():  # Lines end in a delimiter.
            width -= 1
        if width == self.width:
            return self.positions
        if width == self.width - 1 and self.target is not None:  # All but the target.
            return [position - 1 if position > self.target else position for position in self.positions]
        ranks = {position: rank for rank, position in enumerate(dict.fromkeys(self.positions))}
        if width == len(ranks):  # Only the features.
            return [ranks[position] for position in self.positions]
        raise ValueError(
            f"it has {width} columns and cannot be matched by name; the model's table had {self.width}."
        )


def export_schema(schema: Schema) -> State:
    """Return a schema as plain values."""
    return {key: getattr(schema, name) for key, (name, _) in STORED_FIELDS.items()} | {
        "missing_texts": list(schema.missing),
        "formats": {name: asdict(written) for name, written in schema.formats.items()},
    }


def restore_schema(state: State) -> Schema:
    """Undo `export_schema`, or raise ValueError."""
    part = "list of columns"
    require(all(isinstance(state[key], kind) for key, (_, kind) in STORED_FIELDS.items()), part)
    names = state["names"]
    require(all(isinstance(text, str) for text in names + state["missing_texts"]), part)
    require(len(set(names)) == len(names) == len(state["kinds"]) == len(state["positions"]), part)
    require(set(state["kinds"]) <= set(KINDS), part)
    require(all(type(at) is int and 0 <= at < state["n_file_columns"] for at in state["positions"]), part)
    require(state["delimiter"] in RUNS or len(state["delimiter"] or " ") == 1, part)
    return Schema(
        **{name: state[key] for key, (name, _) in STORED_FIELDS.items()},
        missing=tuple(state["missing_texts"]),
        formats={name: restore_format(written) for name, written in state["formats"].items()},
    )


def restore_format(state: State) -> Format:
    """Return the format that a model file describes, or raise ValueError."""
    found = Format(**state)
    part = "format of a column"
    require(found.decimal in (None, ".", ",") and isinstance(found.in_minutes, bool), part)
    require(isinstance(found.dates, str | None) and isinstance(found.unit, str | None), part)
    require(
        found.first_year is None or (type(found.first_year) is int and 0 < found.first_year < 10_000), part
    )
    return found
