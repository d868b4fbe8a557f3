"""Models with a state of fixed size, which can be held, copied and advanced by one token."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError, require_count
from seq_models._models.base import RunModel
from seq_models._models.cache import Cache

State = tuple[Tensor, ...]
# What each layer keeps in a `Cache`, and its shape for one sequence.
StateShapes = dict[tuple[nn.Module, str], tuple[int, ...]]


class SteppedModel(RunModel):
    """`start`, `step` and `output` are what lstar-extract's `RecurrentModule` asks for.

    A state is a tuple of tensors [B, ...], the last of which holds the logits. There is no dropout
    and no gradient, and a state is never changed in place.
    """

    def start(self, count: int, prefix: Iterable[int] = ()) -> State:
        """The state of `count` sequences that have read `prefix`. Before any token, logits are 0.

        Raises:
            ModelError: for a token out of range, or a model with n-gram heads.
        """
        require_count("count", count)
        like = next(self.parameters())
        state = tuple(like.new_zeros(count, *shape) for shape in self._shapes())
        if not isinstance(prefix, Iterable):
            raise ModelError(f"prefix must be a sequence of tokens, such as [{prefix!r}].")
        for token in prefix:
            require_count("each token of prefix", token, least=0)
            state = self.step(state, torch.full((count,), token, device=like.device))
        return state

    def step(self, state: State, tokens: Tensor) -> State:
        """The state after each sequence has read its next token, one of tokens [B].

        Raises:
            ModelError: for a token out of range, or a state that is not of this model and batch.
        """
        if not isinstance(tokens, Tensor) or tokens.ndim != 1:
            raise ModelError(
                "step takes one token for each sequence, as a tensor of shape [batch]."
            )
        wanted = [[len(tokens), *shape] for shape in self._shapes()]
        if (found := [list(part.shape) for part in state]) != wanted:
            raise ModelError(
                f"The state has the shapes {found}, but this model needs {wanted} for "
                f"{len(tokens)} tokens. Begin with model.start({len(tokens)})."
            )
        cache, keys = Cache(), list(self._state_shapes())
        for key, part in zip(keys, state, strict=False):
            cache._set(*key, part[None])
        logits = self(tokens[:, None], cache=cache)[:, 0]
        return (*(cache._kept[key][0] for key in keys), logits)

    def output(self, state: State) -> Tensor:
        """The logits [B, classes] at the last token that was read."""
        return state[-1]

    def _shapes(self) -> list[tuple[int, ...]]:
        return [*self._state_shapes().values(), (self.config.num_classes,)]

    def _state_shapes(self) -> StateShapes:
        """Every entry that the layers keep in a cache. Each starts at zero."""
        raise NotImplementedError
