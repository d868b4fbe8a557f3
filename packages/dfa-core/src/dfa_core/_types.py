"""The type aliases of the package."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Word: TypeAlias = tuple[str, ...]
WordLike: TypeAlias = Sequence[str]
Label: TypeAlias = str | int | bool | None
# Quoted, because naming np.random imports it.
Seed: TypeAlias = "int | np.random.Generator"
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
