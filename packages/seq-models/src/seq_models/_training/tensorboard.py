"""TensorBoard logs, written from the histories, so that a resumed run's log is whole."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from seq_models._base.errors import ModelError
from seq_models._training.state import RunState


class Logs:
    """The writer of each run that has one, and the steps that it has written."""

    def __init__(self, writers: dict[RunState, Any]) -> None:
        self._writers = writers
        self._written = dict.fromkeys(writers, 0)

    def update(self, state: RunState) -> None:
        """Steps are counted through all stages."""
        if state not in self._writers:
            return
        writer, before = self._writers[state], 0
        for history in state.histories:
            steps = before + np.arange(1, len(history.losses) + 1)
            validated = before + history.validation_steps
            curves: dict[str, tuple[Any, Any]] = {
                "train/loss": (steps, history.losses),
                "train/accuracy": (steps, history.accuracies),
                "validation/loss": (validated, history.validation_losses),
                "validation/accuracy": (validated, history.validation_accuracies),
            }
            for tag, (at, values) in curves.items():
                new = at > self._written[state]
                for step, value in zip(at[new].tolist(), values[new].tolist(), strict=True):
                    writer.add_scalar(tag, value, step)
            before += len(history.losses)
        self._written[state] = before
        writer.flush()


@contextmanager
def logs_of(states: Sequence[RunState]) -> Iterator[Logs]:
    """Each log starts again from step 0, which hides what an earlier attempt wrote."""
    with ExitStack() as stack:
        logged = [state for state in states if state.run.tensorboard is not None]
        logs = Logs({state: stack.enter_context(_writer(state)) for state in logged})
        for state in logged:
            logs.update(state)
        yield logs


def _writer(state: RunState) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise ModelError("TensorBoard logs need its package: pip install tensorboard") from error
    return SummaryWriter(str(state.run.tensorboard), purge_step=0)
