"""Padded batches of state-action sequences."""

from dataclasses import dataclass

from .._errors import AutomatonError, integer_array
from .._types import Ints


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Walks `s0 a0 s1 a1 ... sT`, each padded at its end with -1.

    Attributes:
        states: Integers [..., T + 1].
        actions: Integers [..., T]; `actions[..., t]` leads from state `t` to state `t + 1`.

    Raises:
        AutomatonError: The shapes or the padding of the two do not match.
    """

    states: Ints
    actions: Ints

    def __post_init__(self) -> None:
        states, actions = (
            integer_array(self.states, "states"),
            integer_array(self.actions, "actions"),
        )
        if not actions.ndim or states.shape != (*actions.shape[:-1], actions.shape[-1] + 1):
            raise AutomatonError(
                f"states has shape {states.shape} and actions {actions.shape}, but a walk has "
                "one state more than it has actions: [..., T + 1] and [..., T]."
            )
        taken = actions >= 0
        if (taken != (states[..., 1:] >= 0)).any() or (taken & (states[..., :-1] < 0)).any():
            raise AutomatonError(
                "Every action needs a state before and after it. Pad states and actions with -1, "
                "at the end of a walk only."
            )
        object.__setattr__(self, "states", states)
        object.__setattr__(self, "actions", actions)
