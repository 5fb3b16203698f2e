"""Names for the array types that pass between layers."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Strings = NDArray[np.str_]
Objects = NDArray[np.object_]
# Some of a batch's problems, as an index along its leading axis.
Subset = slice | Ints | Bools | list[int]
