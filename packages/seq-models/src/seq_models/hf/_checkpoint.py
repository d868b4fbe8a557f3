"""A classifier's checkpoint, and how it is known to belong to a training."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._training.lesson import Lesson
from seq_models._training.resume import read_state, state_writer
from seq_models._training.state import RunState
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import Examples
from seq_models.hf._settings import ClassifierTraining


@dataclass(frozen=True)
class Checkpoint:
    path: str | os.PathLike[str]
    identity: dict[str, Any]

    def writer(self, state: RunState, precision: str) -> Callable[[], None]:
        return state_writer(Path(self.path), state, self.identity | {"precision": precision})

    def restore(self, state: RunState, lesson: Lesson, precision: str) -> None:
        """Bring a new run to where the file stands, if it exists. "auto" takes any precision."""
        wanted = self.identity | ({} if precision == "auto" else {"precision": precision})

        def require_same_training(stored: Mapping[str, Any]) -> None:
            stored = {"precision": "float32", **stored}  # the only one of earlier releases
            if changed := [key for key, now in wanted.items() if stored.get(key) != now]:
                raise ModelError(
                    f"{self.path} belongs to another training: it differs in {', '.join(changed)}. "
                    "Repeat the first call with a freshly built classifier, or choose another "
                    "checkpoint path."
                )

        read_state(Path(self.path), state, [lesson], require_same_training)


def identity(
    classifier: Classifier, data: Iterable[Examples], settings: ClassifierTraining, seed: int
) -> dict[str, Any]:
    """All that decides a training's result, but for its precision, as JSON."""
    weights = classifier.model.state_dict()
    return {
        "architecture": classifier.architecture,
        **asdict(classifier.config),
        **asdict(settings),
        "seed": seed,
        "data": _digest(t for part in data for t in (part.tokens, part.labels, part.weights)),
        "initial weights": _digest(weights[name] for name in sorted(weights)),
    }


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
