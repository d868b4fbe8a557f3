"""The residual stream between two layers."""

from dataclasses import dataclass

from torch import Tensor

from seq_models._ops.lookup import lookup, select_rows


@dataclass(frozen=True)
class Stream:
    """Rows [R, B, T, C]; or, while a row depends on its token only, a table [R, V, C]."""

    values: Tensor
    tokens: Tensor | None = None

    def rows(self, positions: Tensor | None) -> Tensor:
        """The rows [R, B, Q, C] at these positions; None means all."""
        if self.tokens is None:
            return select_rows(self.values, positions)
        tokens = self.tokens if positions is None else self.tokens.gather(2, positions)
        return lookup(self.values, tokens)
