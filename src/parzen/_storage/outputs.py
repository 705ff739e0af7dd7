"""Refusing an output by which a file would be lost."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from parzen._storage.atomic import check_not_read_only, descriptor_named
from parzen._storage.kinds import Kind, check_same_kind
from parzen._storage.privacy import files_of


def check_outputs(outputs: Sequence[tuple[str | None, Kind]], *inputs: str | None) -> list[str]:
    """Refuse an output that cannot be written, or by which a file would be lost. Return the given inputs."""
    sources = [name for name in inputs if name]
    protected = {
        _identity(status) for name in sources for status in files_of(name) if S_ISREG(status.st_mode)
    }
    written: dict[object, str] = {}
    with suppress(OSError, ValueError):  # Standard output may be no file of the system's.
        if S_ISREG((status := os.fstat(sys.stdout.fileno())).st_mode):
            written[_identity(status)] = "standard output"
    if protected & written.keys():
        raise ValueError(
            "Standard output goes to one of the inputs, which would be spoilt. Name another file."
        )

    for path, kind in outputs:
        if path is None:
            continue
        output = Path(path)
        if output.is_dir():
            raise ValueError(f"{path} is a folder. Name a file.")
        if output.exists() and not output.is_file():  # A device or a pipe.
            continue
        identity = _identity(output.stat()) if output.exists() else output.resolve()
        if identity in protected:
            raise ValueError(f"{path} is an input too, and would be lost. Name another file.")
        is_open = descriptor_named(path) is not None  # The shell has opened it, as the user asked.
        if identity in written and not (is_open and written[identity] == "standard output"):
            raise ValueError(f"{path} is also {written[identity]}, so one would be lost. Name another file.")
        written[identity] = "another output"
        if is_open:
            continue
        if not os.access(output.resolve().parent, os.W_OK):
            raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")
        check_not_read_only(path)
        check_same_kind(path, kind)
    return sources


def _identity(status: os.stat_result) -> tuple[int, int]:
    """Return what all the names and links of one file share."""
    return status.st_dev, status.st_ino
