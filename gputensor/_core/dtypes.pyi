from typing import Any

import numpy as np
from numpy.typing import DTypeLike

NUMPY_DTYPES: tuple[np.dtype[Any], ...]

def canonical_dtype(operation: str, dtype: DTypeLike | None) -> np.dtype[Any]: ...
def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> np.dtype[Any]: ...
def can_cast(from_: DTypeLike, to: DTypeLike, casting: str = "safe") -> bool: ...
