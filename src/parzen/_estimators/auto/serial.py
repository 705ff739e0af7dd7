"""Holding other libraries to one thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # Finding the loaded libraries is slow.
_lock = threading.Lock()
_limits: list[Any] = []


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread: its own would spin beside the engine's, and their number changes rounding."""
    with _lock:
        _limits.append(_controller().select(user_api="blas").limit(limits=1))
    try:
        yield
    finally:
        # One stack for all threads: in whichever order they leave, the last restores what the first found.
        with _lock:
            _limits.pop().restore_original_limits()


def serial_openmp() -> Any:
    """Return a context in which this thread's OpenMP loops use no others, whose number changes rounding."""
    return _controller().select(user_api="openmp").limit(limits=1)
