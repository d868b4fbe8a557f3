"""The type aliases of the package."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Word: TypeAlias = tuple[str, ...]
WordLike: TypeAlias = Sequence[str]
if TYPE_CHECKING:
    Label: TypeAlias = str | int | bool | tuple["Label", ...] | frozenset["Label"] | None
else:  # without parameters, so that it serves `isinstance`
    Label = str | int | bool | tuple | frozenset | None
# Quoted, because naming np.random imports it.
Seed: TypeAlias = "int | np.random.Generator"
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
