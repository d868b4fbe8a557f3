"""TensorBoard logs, written from the histories, so that a resumed run's log is whole."""

import numpy as np

from seq_models._base.errors import ModelError
from seq_models._training.state import RunState


class Log:
    """It starts again from step 0, which hides what an earlier attempt wrote."""

    def __init__(self, state: RunState) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise ModelError(
                "TensorBoard logs need its package: pip install tensorboard"
            ) from error
        self._writer, self._written = SummaryWriter(str(state.run.tensorboard), purge_step=0), 0
        self.close = self._writer.close
        self.update(state)

    def update(self, state: RunState) -> None:
        """Steps are counted through all stages."""
        before = 0
        for history in state.histories:
            steps = before + np.arange(1, len(history.losses) + 1)
            validated = before + history.validation_steps
            for tag, at, values in (
                ("train/loss", steps, history.losses),
                ("train/accuracy", steps, history.accuracies),
                ("validation/loss", validated, history.validation_losses),
                ("validation/accuracy", validated, history.validation_accuracies),
            ):
                new = at > self._written
                for step, value in zip(at[new].tolist(), values[new].tolist(), strict=True):
                    self._writer.add_scalar(tag, value, step)
            before += len(history.losses)
        self._written = before
        self._writer.flush()
