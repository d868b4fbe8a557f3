"""PD-SSM as a mixer: `build_model("decoder", mixers=[PDSSM], ...)`.

x <- P D x + B u. Each column of P holds a single one, so P moves the state as an automaton does,
and D is a complex diagonal. One layer of size N can represent any automaton of N states.
"""

import math

import torch
from torch import Tensor, nn


class PDSSM(nn.Module):
    """[B, T, width] -> [B, T, width], with a complex state of `size` numbers."""

    def __init__(self, width: int, size: int = 16, matrices: int = 8) -> None:
        super().__init__()
        self.choose = nn.Linear(width, matrices)
        self.matrices = nn.Parameter(torch.randn(matrices, size, size))
        self.modulus, self.phase = (
            nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, size))
            for _ in range(2)
        )
        self.write = nn.Linear(width, 2 * size)
        self.read = nn.Sequential(nn.LayerNorm(2 * size), nn.Linear(2 * size, width))

    def forward(self, u: Tensor) -> Tensor:
        mixed = torch.einsum("btk,kij->btij", self.choose(u).softmax(-1), self.matrices).float()
        soft = mixed.softmax(dim=2)
        rows = torch.arange(mixed.shape[2], device=u.device)[:, None]
        hard = (rows == mixed.argmax(dim=2, keepdim=True)).float()
        moves = hard + (soft - soft.detach())  # the ones forward, the softmax's gradient backward
        modulus, phase = (mlp(u).float().sigmoid() for mlp in (self.modulus, self.phase))
        diagonals = torch.polar(modulus, 2 * math.pi * phase)
        inputs = torch.complex(*self.write(u).float().chunk(2, dim=-1))
        x, states = torch.zeros_like(inputs[:, 0]), []
        for p, d, b in zip(moves.unbind(1), diagonals.unbind(1), inputs.unbind(1), strict=True):
            x = (p * (d * x)[:, None]).sum(dim=-1) + b
            states.append(x)
        out: Tensor = self.read(torch.view_as_real(torch.stack(states, dim=1)).flatten(2))
        return out
