"""Names for array types."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A two-dimensional NumPy array or a SciPy CSR array.
Matrix: TypeAlias = Any
# The built-in ``map``, or a thread pool's.
Map = Callable[..., Iterator[Any]]
