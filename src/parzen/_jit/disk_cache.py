"""Numba's disk cache, with checksums, and without the entries of other versions of the source.

It overrides private methods of Numba's, which is why `pyproject.toml` caps Numba's version.
"""

import hashlib
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import IO, Any

import numba
from llvmlite import binding
from numba import config, types
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from parzen._jit import sources

CHECKSUM_BYTES = 32


def _short_hash(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


BUILD = _short_hash(sources.DIGEST, numba.__version__)
"""It is in the name of every entry, so an entry without it is stale."""


def named_copy(function: Callable[..., Any], signature: tuple[types.Type, ...]) -> Callable[..., Any]:
    """Return `function` under a name, and so with a cache index, that belongs to one signature and CPU.

    Two processes that add different signatures to one index can each get the other's machine code.
    """
    cpu = config.CPU_NAME, config.CPU_FEATURES, binding.get_host_cpu_name()
    variant = _short_hash(str(signature), cpu, config.BOUNDSCHECK, int(config.OPT))
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__qualname__}_{BUILD}_{variant}"
    copy.__dict__["__wrapped__"] = function
    return copy


def _checksum(path: str, content: bytes) -> bytes:
    return hashlib.sha256(Path(path).name.encode() + content).digest()


def _is_sound(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return content[-CHECKSUM_BYTES:] == _checksum(path, content[:-CHECKSUM_BYTES])


class _CheckedFiles(IndexDataCacheFile):
    """Each file ends in a checksum, which pickle ignores. A damaged file counts as absent."""

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[IO[bytes]]:
        buffer = io.BytesIO()
        yield buffer
        with super()._open_for_write(path) as file:
            file.write(buffer.getvalue() + _checksum(path, buffer.getvalue()))

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if _is_sound(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_sound(self._data_path(name)) else None


class DiskCache(FunctionCache):
    """The cache of one `named_copy`. With nowhere to write, making one raises RuntimeError."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, BUILD)

    def has_entry(self) -> bool:
        return Path(self._cache_file._index_path).exists()

    def load_overload(self, signature: tuple[types.Type, ...], context: BaseContext) -> CompileResult | None:
        # Numba's own method prepares the whole compiler, which loading machine code does not need.
        rtsys.initialize(context)  # The code that raises an exception calls this runtime.
        return self._load_overload(signature, context)

    def save_overload(self, signature: tuple[types.Type, ...], result: CompileResult) -> None:
        with suppress(OSError):  # A full disk must not stop the job.
            self._remove_stale_entries()
            self._save_overload(signature, result)

    def _remove_stale_entries(self) -> None:
        python = f"py{sys.version_info.major}{sys.version_info.minor}"
        for path in Path(self.cache_path).glob(f"*.{python}*.nb[ic]*"):
            if BUILD not in path.name:
                with suppress(OSError):  # It may be gone already, or another user's.
                    path.unlink()
