"""Names for array types."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A two-dimensional NumPy array or a SciPy CSR array.
Matrix: TypeAlias = Any
