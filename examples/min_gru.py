"""minGRU as a mixer: `build_model("decoder", mixers=[MinGRU], ...)`.

h <- (1 - z) h + z c, where the gate z and the candidate c depend on the input alone. The
transition is diagonal and positive, so one layer cannot track a group, not even parity.
"""

import torch
from torch import Tensor, nn


class MinGRU(nn.Module):
    """[B, T, width] -> [B, T, width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, width)
        self.candidate = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        z = self.gate(x).sigmoid()
        kept, added = 1 - z, z * self.candidate(x)
        h, states = torch.zeros_like(added[:, 0]), []
        # With x[:, t] in place of unbind, the backward pass would take time quadratic in T.
        for keep, add in zip(kept.unbind(1), added.unbind(1), strict=True):
            h = keep * h + add
            states.append(h)
        return torch.stack(states, dim=1)
