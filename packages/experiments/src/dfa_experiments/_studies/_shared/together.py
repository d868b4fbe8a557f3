"""Testing the models of a group in one pass, though each run asks for its own alone."""

import hashlib
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from dfa_experiments._api.cohort import current_cohort
from dfa_experiments._base.user_code import is_reference
from dfa_experiments._work.in_context import InContextTraining

if TYPE_CHECKING:
    from torch import nn

    from seq_models import Evaluation

_MOST_BYTES = 1 << 30  # of the answers that one pass leaves for later runs


def evaluate_in_group(
    model: "nn.Module", data: Any, *, free_running: bool = False, probabilities: bool = False
) -> "Evaluation":
    """`seq_models.evaluate`, for a model that is as `Run.trained` gave it, or is no run's.

    The models of the same shape whose runs come next are tested in the same pass. Their answers
    are kept until they ask for data of the same content.
    """
    from seq_models import evaluate, evaluate_many

    how = {"free_running": free_running, "probabilities": probabilities}
    cohort = current_cohort()
    opened = cohort.in_hand if cohort else []
    sources = [
        (work, trained) for work, trained in opened if _fuses(work) and trained.model is model
    ]
    if cohort is None or not sources:
        return evaluate(model, data, **how)
    work, trained = sources[0]
    question, own, shape = (_digest(data), free_running, probabilities), work.key, work.shape()
    if question not in cohort.ahead.get(own, {}):
        others = (
            (key, other)
            for key, other in cohort.later().items()
            if key != own and question not in cohort.ahead.get(key, {}) and other.shape() == shape
        )
        each = np.size(data.positions) * (8 + 4 * trained.task.num_classes * probabilities)
        try:
            models = {own: model} | {
                key: cohort.peek(other).model for key, other in islice(others, _MOST_BYTES // each)
            }
        except (OSError, ValueError):  # Another run's model does not open. That run will say so.
            return evaluate(model, data, **how)
        for key, found in zip(models, evaluate_many([*models.values()], data, **how), strict=True):
            cohort.ahead.setdefault(key, {})[question] = found
    answer: Evaluation = cohort.ahead[own].pop(question)
    return answer


def _fuses(work: object) -> bool:
    return isinstance(work, InContextTraining) and not is_reference(work.settings.model)


def _digest(data: Any) -> bytes:
    """Of all that `evaluate` reads."""
    digest = hashlib.sha256()
    for name in ("tokens", "lengths", "positions", "targets"):
        array = np.ascontiguousarray(getattr(data, name))
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.data)
    digest.update(repr([getattr(data, n, None) for n in ("token_names", "class_names")]).encode())
    return digest.digest()
