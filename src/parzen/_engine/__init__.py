"""The three questions that every method asks of stored samples. `Index` is the door."""

from .arrays import Floats, Integers, copy_rows
from .attraction import attraction
from .index import Index
from .layouts import LeftOut
from .products import transform
from .threads import Workers

__all__ = ["Floats", "Index", "Integers", "LeftOut", "Workers", "attraction", "copy_rows", "transform"]
