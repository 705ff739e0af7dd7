"""Telling what kind of file a path holds, so that an output replaces only one of its own kind."""

import os
import re
from enum import Enum
from pathlib import Path


class Kind(Enum):
    """What a file is, in the words of a message."""

    MODEL = "a model"
    PAGE = "a web page"
    PICTURE = "a picture"
    TABLE = "a table"
    OTHER = "another kind of file"


HEAD_BYTES = 512
KIND_BY_START = {
    Kind.MODEL: re.compile(rb'.{8}\{"__metadata__":\{"(format":"parzen|model|sha256|version)"', re.DOTALL),
    Kind.PAGE: re.compile(rb"\s*<(!doctype )?html", re.IGNORECASE),
    Kind.PICTURE: re.compile(rb"\x89PNG|%PDF|%!PS|\xff\xd8\xff|RIFF|II\*\0|<\?xml.*svg|<svg", re.DOTALL),
    Kind.TABLE: re.compile(rb"PAR1"),
}
KIND_BY_SUFFIX = {
    ".parzen": Kind.MODEL,
    **dict.fromkeys([".html", ".htm"], Kind.PAGE),
    **dict.fromkeys([".png", ".svg", ".pdf"], Kind.PICTURE),
    **dict.fromkeys([".csv", ".tsv", ".parquet"], Kind.TABLE),
    **dict.fromkeys([".xlsx", ".xls", ".ods", ".arff", ".npy", ".gz", ".zip"], Kind.OTHER),
}


def kind_of(path: str | os.PathLike[str]) -> Kind | None:
    """Return a file's kind, by its first bytes or else its name; None if there is nothing in it to lose."""
    if not (os.path.isfile(path) and os.path.getsize(path)):
        return None
    with open(path, "rb") as file:
        head = file.read(HEAD_BYTES)
    by_start = next((kind for kind, start in KIND_BY_START.items() if start.match(head)), None)
    is_text = b"\0" not in head
    return by_start or KIND_BY_SUFFIX.get(Path(path).suffix.lower(), Kind.TABLE if is_text else Kind.OTHER)


def check_same_kind(path: str | os.PathLike[str], kind: Kind) -> None:
    """Refuse to write a file of some `kind` over one of another."""
    found = kind_of(path)
    if found not in (None, kind):
        raise ValueError(
            f"{path} is not {kind.value}, and would be lost. Name another file, or delete it first."
        )
