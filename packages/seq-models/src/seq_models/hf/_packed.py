"""A classifier's weights as one vector, and several of those as the trainer's stack."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from seq_models._inference.stacked import Stack
from seq_models.hf._architectures import LAYOUTS
from seq_models.hf._classifier import Classifier
from seq_models.hf._encoder import Encoder, ManyRuns, OneRun, Weights
from seq_models.hf._vocabulary import PAD


class Packing:
    """Named tensors laid end to end along a last axis, with the matrices first."""

    def __init__(self, shapes: Mapping[str, torch.Size]) -> None:
        self.shapes = dict(sorted(shapes.items(), key=lambda it: (-len(it[1]), it[0])))
        self.size = sum(shape.numel() for shape in shapes.values())
        self.in_matrices = sum(shape.numel() for shape in shapes.values() if len(shape) > 1)

    @classmethod
    def widest(cls, models: Sequence[Any]) -> "Packing":
        """One that has room for each of these, which differ in the lengths of their tables."""
        packings = [model.packing for model in models]
        return cls({name: max(p.shapes[name] for p in packings) for name in packings[0].shapes})

    def unpack(self, packed: Tensor) -> dict[str, Tensor]:
        """Views of [..., size], under the classifier's own names."""
        parts = packed.detach().split_with_sizes([s.numel() for s in self.shapes.values()], -1)
        return {
            name: part.view(*packed.shape[:-1], *shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def places_in(self, wider: "Packing") -> Tensor:
        """[size]: where each entry lies in the wider packing, whose tables it begins."""
        places = wider.unpack(torch.arange(wider.size))
        return torch.cat([places[name][: s[0]].flatten() for name, s in self.shapes.items()])


class Packed(nn.Module):
    """A copy of a classifier's weights on the CPU, as the trainer holds and stores them."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        named = dict(classifier.model.named_parameters())
        self.architecture, self.config = classifier.architecture, classifier.config
        self.packing = Packing({name: weight.shape for name, weight in named.items()})
        parts = [named[name].detach().flatten() for name in self.packing.shapes]
        self.vector = nn.Parameter(torch.cat(parts).cpu())

    def encoder(self, weights: Weights) -> Encoder:
        config = self.config
        layout = LAYOUTS[self.architecture]
        return Encoder(layout, config.layers, config.heads, config.dropout, weights)


class Classifiers(Stack):
    """Classifiers that differ at most in the lengths of their token and position tables.

    A shorter table is filled up with zeros, which no word reads, and so get no gradient.
    """

    bucket = 16
    whole_batches = True  # a step this small is mostly overhead

    def __init__(self, models: Sequence[Any], flat: Tensor, *, fused: bool = True) -> None:
        packing, self.model = Packing.widest(models), models[0]
        self._places = [model.packing.places_in(packing) for model in models]
        views = packing.unpack(flat if fused else flat[0])
        named = {name: view.requires_grad_() for name, view in views.items()}
        self.parameters, self.buffers = list(named.values()), []
        self.encoder: Encoder = self.model.encoder((ManyRuns if fused else OneRun)(named))
        self._noise = None if fused else torch.Generator()

    def logits(self, tokens: Tensor, positions: Tensor, keys: Tensor | None = None) -> Tensor:
        words, shape = tokens.flatten(0, 1), (*positions.shape, -1)
        attended = words != PAD
        if self._noise is None:  # the blank row that pads a batch gets one key, as attention needs
            attended[:, 0].fill_(True)
        if keys is None:  # in the weights' own precision: its figures are those of the saved model
            with torch.autocast(words.device.type, enabled=False):
                return self.encoder(words, attended).view(shape).double()
        noise = keys.flatten() if self._noise is None else self._noise.manual_seed(int(keys[0, 0]))
        return self.encoder(words, attended, noise).view(shape)

    def own_part(self, run: int, row: Tensor) -> Tensor:
        return row[self._places[run]]

    @staticmethod
    def shape(model: Any) -> Hashable:
        config = replace(model.config, max_length=1, init_scale=0)
        return model.architecture, config, model.vector.dtype

    @staticmethod
    def floats(model: Any, length: int, *, training: bool, queries: int = 0) -> int:
        config = model.config
        per_token = 24 * config.hidden + 4 * config.intermediate + 4 * config.heads * length
        return int(length * per_token * (config.layers if training else 4))  # 4: for a CPU's cache

    @staticmethod
    def width(model: Any) -> int:
        return int(model.config.hidden)

    @staticmethod
    def pack(models: Sequence[Any], rows: Sequence[Tensor]) -> Tensor:
        packing, dtype = Packing.widest(models), models[0].vector.dtype
        flat = torch.zeros(len(rows), packing.size, dtype=torch.promote_types(dtype, torch.float32))
        for wide, model, row in zip(flat, models, rows, strict=True):
            wide[model.packing.places_in(packing)] = row.to(flat)
        return flat

    @staticmethod
    def decayed(models: Sequence[Any]) -> list[slice]:
        """Weight decay spares biases and layer norms."""
        return [slice(Packing.widest(models).in_matrices)]
