"""Counting the words, pairs of words and character n-grams of texts, in any language.

Each is hashed to one of `N_BUCKETS` columns: Weinberger and others (2009), Feature hashing for large scale
multitask learning. Model files hold those columns' numbers, so the hash must never change. It runs on whole
arrays of code points, which is many times faster than scikit-learn's vectorizers.
"""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import entropy

BUCKET_BITS = 22
N_BUCKETS = 1 << BUCKET_BITS
LONGEST_ORDER = 8
BLOCK_CHARACTERS = 500_000  # Bounds the size of temporary arrays.
MOST_NGRAMS = 9_000_000  # Of characters, in a table. Long texts get fewer orders.
ORDER_BITS = (17, 13, 9, 21)  # The information in an n-gram of each order, the most useful first.
LONGEST_WORD = 12  # If "words" are longer on average, the language is written without spaces.

_BASE = np.uint64(0x9E3779B97F4A7C15)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)
_SPACE = ord(" ")


def choose_orders(texts: Sequence[str], n_rows: int) -> list[int]:
    """Return the lengths of n-gram that suit some texts: 2 to 5 for English, and 1 or 2 for Chinese."""
    points, _ = _code_points(texts)
    bits = max(entropy(np.unique(points, return_counts=True)[1], base=2), 1)
    orders = dict.fromkeys(int(np.clip(round(wanted / bits), 1, LONGEST_ORDER)) for wanted in ORDER_BITS)
    has_words = len(points) < LONGEST_WORD * np.sum(points == _SPACE)
    affordable = int(MOST_NGRAMS / (n_rows * len(points) / len(texts)))
    return sorted(list(orders)[: max(affordable, 0 if has_words else 1)])


def count_ngrams(texts: Sequence[str], orders: Sequence[int]) -> Any:
    """Return a sparse array of counts, of shape (len(texts), N_BUCKETS)."""
    ends = np.cumsum([len(text) + 2 for text in texts])
    starts = np.flatnonzero(np.diff(ends // BLOCK_CHARACTERS, prepend=-1)).tolist()
    blocks = [
        _count(texts[start:end], orders) for start, end in zip(starts, [*starts[1:], None], strict=True)
    ]
    return sparse.vstack(blocks, "csr")


def _code_points(texts: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.int32]]:
    """Return the texts end to end, in lower case and each between spaces; and each character's row."""
    plain = [f" {' '.join(unicodedata.normalize('NFKC', text).casefold().split())} " for text in texts]
    points = np.frombuffer("".join(plain).encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
    return points, np.repeat(np.arange(len(plain), dtype=np.int32), list(map(len, plain)))


def _count(texts: Sequence[str], orders: Sequence[int]) -> Any:
    points, rows = _code_points(texts)
    found = _words(points, rows)
    hashes = points
    for order in range(1, max(orders, default=0) + 1):
        if order > 1:
            hashes = hashes[:-1] * _BASE + points[order - 1 :]
        if order in orders:
            is_in_one_text = rows[: len(hashes)] == rows[order - 1 :]
            found.append((rows[order - 1 :][is_in_one_text], hashes[is_in_one_text]))
    rows, hashes = (np.concatenate(parts) for parts in zip(*found, strict=True))
    buckets = (_mixed(hashes) >> np.uint64(64 - BUCKET_BITS)).astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, buckets)), (len(texts), N_BUCKETS))


def _words(points: NDArray[np.uint64], rows: NDArray[np.int32]) -> list[tuple[Any, Any]]:
    """Return the rows and the hashes of the words, and those of the pairs of adjacent words."""
    distinct, positions = np.unique(points, return_inverse=True)
    # Letters, digits, and the marks with which many scripts write their vowels.
    is_inside = np.array([unicodedata.category(chr(point))[0] in "LNM" for point in distinct.tolist()])
    inside = np.flatnonzero(is_inside[positions])
    starts = np.flatnonzero(np.diff(inside, prepend=-2) > 1)
    offsets = np.arange(len(inside)) - np.repeat(starts, np.diff(starts, append=len(inside)))
    hashes = np.add.reduceat(_mixed(points[inside] + _BASE * (offsets + 1).astype(np.uint64)), starts)
    rows = rows[inside[starts]]
    is_pair = rows[:-1] == rows[1:]
    return [(rows, hashes), (rows[1:][is_pair], (hashes[:-1] * _BASE + hashes[1:])[is_pair])]


def _mixed(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Make every bit of the result depend on every bit of the hash."""
    hashes = (hashes ^ (hashes >> np.uint64(31))) * _MIXER
    return (hashes ^ (hashes >> np.uint64(29))) * _MIXER
