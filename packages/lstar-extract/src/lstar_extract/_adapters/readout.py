"""From what a network returns to the labels of its words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._base.errors import ExtractionError
from .._base.protocols import Label

if TYPE_CHECKING:
    from torch import Tensor


def output_tensor(output: Any, shape: str) -> Tensor:
    """The scores in a tensor, a tuple led by one, or `logits`. An error asks for `shape`."""
    import torch

    if isinstance(output, dict) and "logits" in output:
        output = output["logits"]
    elif isinstance(output, tuple) and output:
        output = output[0]
    output = getattr(output, "logits", output)
    if not isinstance(output, torch.Tensor):
        raise ExtractionError(
            f"The model returned {type(output).__name__}, not a tensor. Give the adapter a "
            f"function that calls the model and returns its scores, {shape}."
        )
    return output


def output_rows(answer: Any, count: int, lengths: Tensor | None = None) -> Tensor:
    """One row per word, [B] or [B, C].

    Given the words' `lengths`, scores for every position, [B, T, C], are read at the last.
    """
    import torch

    output = output_tensor(answer, "[words, classes]")
    if lengths is not None and output.ndim == 3 and output.shape[:2] == (count, lengths.max()):
        return output[torch.arange(count), lengths.cpu() - 1]
    if output.ndim == 3 and output.shape[:2] == (count, 1):  # the last position alone
        return output[:, 0]
    if count == 1 and (output.ndim == 0 or (output.ndim == 1 < len(output))):  # a squeezed batch
        return output[None]
    if output.ndim not in (1, 2) or len(output) != count:
        raise ExtractionError(
            f"The model returned shape {list(output.shape)} for {count} words. Expected scores "
            f"[{count}, classes] or one value per word, [{count}], with the batch first."
        )
    return output


@dataclass(frozen=True)
class Readout:
    """Labels by the best score, by one score above `threshold`, or as the classes returned."""

    names: Sequence[Label] | None = None
    threshold: float | None = None

    def named(self, label: Label) -> Label:
        """The model's own name for `label`, which a command line can only spell as text."""
        for name in self.names or ():
            if label == name or label == str(name):
                return name
        if self.names is not None:
            raise ExtractionError(
                f"empty_label is {label!r}, but the model's labels are {list(self.names)}."
            )
        return label

    def __call__(self, rows: Tensor, words: Sequence[Sequence[str]] | None = None) -> list[Any]:
        """The label of each row; `words` only serve to name the one at fault."""
        failed = rows.isnan().reshape(len(rows), -1).any(dim=1)
        if failed.any():
            where = f" for the word {tuple(words[int(failed.nonzero()[0])])}" if words else ""
            raise ExtractionError(
                f"The model returned NaN{where}. Check its weights and precision; if it cannot "
                "take the empty word, give the adapter empty_label."
            )
        classes: list[int] = self._classes(rows).tolist()
        if self.names is None:
            return classes
        scored = rows.shape[1] if rows.ndim == 2 and rows.shape[1] > 1 else len(self.names)
        if scored != len(self.names) or not 0 <= min(classes) <= max(classes) < scored:
            raise ExtractionError(
                f"The labels {list(self.names)} do not fit the model's output of shape "
                f"{list(rows.shape)} with classes up to {max(classes):d}. Give one per class."
            )
        return [self.names[i] for i in classes]

    def _classes(self, rows: Tensor) -> Tensor:
        if rows.ndim == 2 and rows.shape[1] > 1:
            if self.threshold is not None:
                raise ExtractionError(
                    f"threshold is for a model with one score per word, and this one gives "
                    f"{rows.shape[1]}. Leave it out to label by the best score."
                )
            return (rows if rows.is_floating_point() else rows.long()).argmax(dim=1)
        values = rows.reshape(len(rows))
        if self.threshold is not None:
            return values > self.threshold
        if values.is_floating_point():
            raise ExtractionError(
                "The model gives one score per word, which may be a logit or a probability. "
                "Give the adapter threshold=0.0 for a logit or threshold=0.5 for a probability."
            )
        return values
