"""What the built-in models share: their call, its checks, their steps and the run axis."""

import copy
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

from seq_models._base.errors import ModelError, require_count
from seq_models._base.seeding import is_seeded
from seq_models._models.cache import Cache
from seq_models._models.config import ModelConfig
from seq_models._models.modules import evaluating
from seq_models._ops.dropout import Dropout, Mask
from seq_models._ops.lookup import lookup, select_rows

State = tuple[Tensor, ...]  # the last holds the logits
# What each layer keeps in a `Cache`, and its shape for one sequence.
StateShapes = dict[tuple[nn.Module, str], tuple[int, ...]]
Layer = TypeVar("Layer", bound=nn.Module)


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


@dataclass(frozen=True)
class Pass:
    """The circumstances of one forward pass."""

    dropout: Dropout | None = None
    cache: Cache | None = None
    weights: list[Tensor] | None = None  # each attention layer adds its weights
    states: list[Tensor] | None = None  # the embedding and each layer add their rows
    tokens: Tensor | None = None  # [R, B, T], for the n-gram heads of any block
    keys: Tensor | None = None  # [R, B] in the trainer's steps, one for each sample

    @classmethod
    def training(cls, model: "RunModel", keys: Tensor) -> "Pass":
        """A pass with the model's dropout, drawn from a key [R, B] for each sample."""
        rate = model.config.dropout
        return cls(Dropout(rate, keys) if rate else None, keys=keys)

    @property
    def is_plain(self) -> bool:
        """Whether nothing needs the attention weights one by one."""
        return self.dropout is None and self.cache is None and self.weights is None

    def note(self, stream: Stream) -> None:
        if self.states is not None:
            self.states.append(stream.rows(None))

    def mask(self, sites: range, x: Tensor, positions: Tensor | None, columns: int) -> Mask | None:
        """The dropout, if any, of these sites for the rows x [R, B, Q, ...] at these positions."""
        if self.dropout is None:
            return None
        rows = torch.arange(x.shape[2], device=x.device) if positions is None else positions
        return self.dropout.mask(sites, rows, columns)

    def drop(self, site: int, x: Tensor, positions: Tensor | None) -> Tensor:
        """Dropout, if this pass has any, on the rows x [R, B, Q, C] at these positions."""
        mask = self.mask(range(site, site + 1), x, positions, x.shape[3])
        return x if mask is None else mask(x[:, :, None]).squeeze(2)


def generator_of(seed: int | None) -> torch.Generator:
    """The source of a model's first weights."""
    if seed is None:
        seed = torch.initial_seed() if is_seeded() else 0
    require_count("seed", seed, least=0)
    return torch.Generator().manual_seed(int(seed) % 2**64)


class RunModel(nn.Module):
    """A causal model whose parameters are [R, ...]. Users hold one run; the trainer stacks them."""

    config: ModelConfig
    _own_mixers: tuple[str, ...] = ()  # the names of a user's mixers in it

    def forward(
        self, tokens: Tensor, positions: Tensor | None = None, *, cache: Cache | None = None
    ) -> Tensor:
        """Logits [B, Q, classes] for tokens [B, T] at positions [B, Q].

        Args:
            tokens: integers below `vocab_size`. Pad on the right, with any token.
            positions: columns of `tokens`; -1 pads, and gives zero logits. None means all.
            cache: what was read before `tokens`. It is extended in place.

        Raises:
            ModelError: for a wrong shape, or a token or position out of range.
        """
        rows = self._checked(tokens, positions)
        dropout = None
        if cache is not None:
            cache._claim(self, len(tokens))
        elif self.training and self.config.dropout:
            keys = torch.randint(2**31, (1, len(tokens)), device=tokens.device)
            dropout = Dropout(self.config.dropout, keys)
        with (
            torch.set_grad_enabled(torch.is_grad_enabled() and cache is None),
            evaluating(self) if cache is not None and self._own_mixers else nullcontext(),
        ):
            logits = self._logits(tokens.long()[None], rows, Pass(dropout, cache))[0]
        if cache is not None:
            cache.length += tokens.shape[1]
        return logits if positions is None else logits.masked_fill(positions[..., None] < 0, 0.0)

    def hidden_states(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """The rows at positions [B, Q], layer by layer: [B, layers + 1, Q, width].

        Entry 0 is the embedding, and entry i is the output of layer i, before any last
        normalisation. There is no dropout and no gradient. A position of -1 gives zeros.

        Raises:
            ModelError: for a wrong shape, or a token or position out of range.
        """
        rows = self._checked(tokens, positions)
        states: list[Tensor] = []
        with torch.no_grad(), evaluating(self):
            self._logits(tokens.long()[None], None, Pass(states=states))
            layers = torch.stack([Stream(x).rows(rows)[0] for x in states], dim=1)
        return layers if positions is None else layers * (positions >= 0)[:, None, :, None]

    def start(self, count: int, prefix: Iterable[int] = ()) -> State:
        """The state of `count` sequences that have read `prefix`. Before any token, logits are 0.

        A state is a tuple of tensors [B, ...], and is never changed in place. `start`, `step` and
        `output` are what lstar-extract's `RecurrentModule` asks for. They have no gradient.

        Raises:
            ModelError: for a token out of range, or a model whose state has no fixed size.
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

    def _logits(self, tokens: Tensor, positions: Tensor | None, this: Pass) -> Tensor:
        """[R, B, T] and [R, B, Q] in [0, T) -> [R, B, Q, classes]. No checks and no host sync."""
        raise NotImplementedError

    def _floats_per_token(self, length: int, *, training: bool) -> int:
        """Roughly, and from above, the activations that one token of a sequence keeps alive."""
        raise NotImplementedError

    def _state_shapes(self) -> StateShapes:
        """Every entry that the layers keep in a cache. Each starts at zero."""
        raise NotImplementedError

    def _floats_cached_per_token(self) -> int:
        """What a `Cache` may come to hold for each token."""
        return 0

    def _checked(self, tokens: Tensor, positions: Tensor | None) -> Tensor | None:
        """Refuse bad arguments; return the positions as `_logits` takes them."""
        _require_indices("tokens", tokens, 0, self.config.vocab_size)
        if positions is None:
            return None
        _require_indices("positions", positions, -1, tokens.shape[1])
        if len(positions) != len(tokens):
            raise ModelError(f"positions has {len(positions)} rows and tokens has {len(tokens)}.")
        return positions.long().clamp(min=0)[None]

    def _all(self, kind: type[Layer]) -> list[Layer]:
        return [module for module in self.modules() if isinstance(module, kind)]

    def _viewing(self, flat: Tensor, runs: Sequence["RunModel"]) -> "RunModel":
        """These R runs as one model, whose parameters are views of flat [R, P]."""
        parameters = list(self.parameters())
        # The `module` of a user's mixer has no run axis yet, and no buffer has.
        bare = {id(p) for name, p in self.named_parameters() if ".module." in name}
        parts = torch.split(flat, [parameter.numel() for parameter in parameters], dim=1)
        views: dict[int, Tensor] = {
            id(p): nn.Parameter(part.view(len(flat), *p.shape[id(p) not in bare :]))
            for p, part in zip(parameters, parts, strict=True)
        }
        for own, *of_runs in zip(*(model.buffers() for model in (self, *runs)), strict=True):
            views[id(own)] = torch.stack(of_runs)
        return copy.deepcopy(self, views)


def _require_indices(name: str, values: object, low: int, end: int) -> None:
    if not isinstance(values, Tensor):
        raise ModelError(f"{name} must be a tensor, not {type(values).__name__}: use torch.tensor.")
    if values.ndim != 2 or not values.numel() or values.is_floating_point():
        raise ModelError(
            f"{name} must be integers of shape [batch, length], neither 0; "
            f"got {values.dtype} of shape {list(values.shape)}."
        )
    least, most = (int(bound) for bound in values.aminmax())
    if least < low or most >= end:
        bad = least if least < low else most
        raise ModelError(f"{name} holds {bad}, but must lie from {low} to {end - 1}.")
