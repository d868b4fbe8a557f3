"""A classifier's weights as one vector."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from seq_models.hf._classifier import Classifier
from seq_models.hf._encoder import Encoder
from seq_models.hf._encoder_layouts import LAYOUTS
from seq_models.hf._encoder_weights import Weights


class Packing:
    """Named tensors laid end to end along a last axis, with the matrices first."""

    def __init__(self, shapes: Mapping[str, torch.Size]) -> None:
        self.shapes = dict(sorted(shapes.items(), key=lambda it: (-len(it[1]), it[0])))
        self.size = sum(shape.numel() for shape in shapes.values())
        self.in_matrices = sum(shape.numel() for shape in shapes.values() if len(shape) > 1)

    @classmethod
    def widest(cls, packings: Sequence["Packing"]) -> "Packing":
        """One that has room for each of these, which differ in the lengths of their tables."""
        return cls({name: max(p.shapes[name] for p in packings) for name in packings[0].shapes})

    def unpack(self, packed: Tensor) -> dict[str, Tensor]:
        """Views of [..., size], under the classifier's own names."""
        parts = packed.detach().split_with_sizes([s.numel() for s in self.shapes.values()], -1)
        return {
            name: part.view(*packed.shape[:-1], *shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def leaves(self, packed: Tensor) -> dict[str, Tensor]:
        """Views that get gradients. An update of `packed` needs no copy back."""
        return {name: view.requires_grad_() for name, view in self.unpack(packed).items()}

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

    @property
    def working_dtype(self) -> torch.dtype:
        """Of the weights and the optimizer during training."""
        return torch.promote_types(self.vector.dtype, torch.float32)

    def encoder(self, weights: Weights) -> Encoder:
        config = self.config
        layout = LAYOUTS[self.architecture]
        return Encoder(layout, config.layers, config.heads, config.dropout, weights)
