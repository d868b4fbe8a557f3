"""The file from which a classifier's training resumes."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from torch import Tensor

from seq_models._base.errors import ModelError
from seq_models._files.tensor_files import read_tensors, write_tensors
from seq_models.hf._classifier import Classifier
from seq_models.hf._examples import Examples
from seq_models.hf._history import ClassifierEpoch
from seq_models.hf._settings import ClassifierTraining

_KIND = "classifier training"


class Checkpoint:
    """A path, tied to everything that decides the training's result."""

    def __init__(
        self,
        path: Path,
        classifier: Classifier,
        data: Iterable[Examples],
        settings: ClassifierTraining,
        seed: int,
    ) -> None:
        self._path = path
        weights = classifier.model.state_dict()
        self._identity = {
            "architecture": classifier.architecture,
            **asdict(classifier.config),
            **asdict(settings),
            "seed": int(seed),
            "data": _digest(t for part in data for t in (part.tokens, part.labels, part.weights)),
            "initial weights": _digest(weights[name] for name in sorted(weights)),
        }

    def restore(self, state: Mapping[str, Tensor]) -> list[ClassifierEpoch]:
        """Fill `state` and return the finished epochs; there are none if the file is absent."""
        if not self._path.exists():
            return []
        tensors, record = read_tensors(self._path, _KIND)
        try:
            changed = [key for key, now in self._identity.items() if record["identity"][key] != now]
            if changed:
                raise ModelError(
                    f"{self._path} belongs to another training: it differs in "
                    f"{', '.join(changed)}. Repeat the first call with a freshly built "
                    "classifier, or choose another checkpoint path."
                )
            for name, tensor in state.items():
                tensor.copy_(tensors[name])
            return [ClassifierEpoch(**epoch) for epoch in record["epochs"]]
        except (KeyError, TypeError, RuntimeError) as error:
            raise ModelError(
                f"{self._path} is damaged ({error!r}). Delete it to restart."
            ) from error

    def write(self, state: Mapping[str, Tensor], epochs: Iterable[ClassifierEpoch]) -> None:
        record = {"identity": self._identity, "epochs": [vars(epoch) for epoch in epochs]}
        write_tensors(self._path, _KIND, state, record)


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
