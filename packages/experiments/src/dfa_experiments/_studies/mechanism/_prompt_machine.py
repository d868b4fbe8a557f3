"""An in-context learner with its prompt frozen, as a black box and as a Moore machine."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dfa_core import MooreMachine
from icl_data import TrajectorySet

if TYPE_CHECKING:
    from torch import nn

Edge = tuple[int, int]
"""(state, action)."""


@dataclass(frozen=True)
class Prompt:
    """One test sample's demonstrations and its query's first state."""

    data: TrajectorySet
    row: int

    @property
    def alphabet(self) -> list[str]:
        return [f"a{action}" for action in range(self.data.task.num_actions)]

    @property
    def start(self) -> int:
        return int(self.data.queries.states[self.row, 0])

    def truth(self) -> MooreMachine:
        table = self.data.tables[self.row]
        return MooreMachine(self.alphabet, table, [f"s{s}" for s in range(len(table))], self.start)

    def shown(self) -> set[Edge]:
        walks = self.data.demonstrations
        states, actions = walks.states[self.row, :, :-1], walks.actions[self.row]
        return set(zip(states[actions >= 0].tolist(), actions[actions >= 0].tolist(), strict=True))

    def run_free(self, model: "nn.Module", words: Sequence[Sequence[str]]) -> list[str]:
        """The state that the model, reading its own predictions, is in after each word."""
        from seq_models import evaluate

        lengths = np.array([len(word) for word in words])
        if not lengths.any():
            return [f"s{self.start}"] * len(words)
        rows, head = np.flatnonzero(lengths), int(self.data.positions[self.row, 0])
        inside = np.arange(lengths.max()) < lengths[rows, None]
        actions = np.zeros(inside.shape, np.int64)
        actions[inside] = [int(symbol[1:]) for word in words for symbol in word]
        tokens = np.empty((len(rows), head + 2 * inside.shape[1]), np.int64)
        tokens[:, :head] = self.data.tokens[self.row, :head]
        tokens[:, head::2] = self.data.vocabulary.num_states + actions
        # Running free overwrites these. Where they are right, it saves the model a second pass.
        tokens[:, head + 1 :: 2] = self._true_states(actions)
        positions = np.where(inside, head + 2 * np.arange(inside.shape[1]), -1)
        queries = SimpleNamespace(
            tokens=tokens,
            lengths=head + 2 * lengths[rows],
            positions=positions,
            targets=np.full_like(positions, -1),
        )
        predictions = evaluate(model, queries, free_running=True).predictions
        states = np.full(len(words), self.start)
        states[rows] = predictions[np.arange(len(rows)), lengths[rows] - 1]
        return [f"s{state}" for state in states]

    def _true_states(self, actions: NDArray[np.int64]) -> NDArray[np.int64]:
        states, now = np.empty_like(actions), np.full(len(actions), self.start)
        for step in range(actions.shape[1]):
            now = states[:, step] = self.data.tables[self.row, now, actions[:, step]]
        return states


def recovered(machine: MooreMachine, truth: MooreMachine, shown: set[Edge]) -> dict[Edge, bool]:
    """For each shown transition that shown ones reach from the start: whether `machine` has it.

    It has it if, however such a path leads to the transition, it gives the true next state.
    """
    verdicts: dict[Edge, bool] = defaultdict(lambda: True)
    pairs = [(truth.start, machine.start)]
    for state, own in pairs:
        for action, symbol in enumerate(truth.alphabet):
            if (state, action) in shown:
                column = machine.alphabet.index(symbol)
                pair = int(truth.transitions[state, action]), int(machine.transitions[own, column])
                verdicts[state, action] &= truth.labels[pair[0]] == machine.labels[pair[1]]
                if pair not in pairs:
                    pairs.append(pair)
    return dict(verdicts)


def wrong_edges(machine: MooreMachine, truth: MooreMachine) -> list[tuple[int, str]]:
    """The edges of `machine` whose two outputs are not a transition of `truth`."""
    true = {
        (truth.labels[state], symbol, truth.labels[target])
        for state, row in enumerate(truth.transitions)
        for symbol, target in zip(truth.alphabet, row, strict=True)
    }
    return [
        (state, symbol)
        for state, row in enumerate(machine.transitions)
        for symbol, target in zip(machine.alphabet, row, strict=True)
        if (machine.labels[state], symbol, machine.labels[target]) not in true
    ]
