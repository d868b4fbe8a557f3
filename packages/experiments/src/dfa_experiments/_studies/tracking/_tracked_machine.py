"""The Moore machine that a state-tracking model runs, and where the model first errs."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from dfa_core import MooreMachine, Word, save
from dfa_experiments._api.run import Run
from icl_data import TrackingSet
from lstar_extract import Direct, FunctionModel, GivenWords, RandomWp, Result, extract

if TYPE_CHECKING:
    from torch import nn

_UNSCORED = "-"
_MOST_EDGES_DRAWN = 60
_STATES_OF_SLACK = 20
# The true machine can be the best small likeness of a model that is often wrong.
_LEAST_FIDELITY = 0.99


class Tracker:
    """A model as a function from words to outputs. Where the task scores none, it gives none."""

    def __init__(self, model: "nn.Module", data: TrackingSet) -> None:
        self._model, self._start, machine = model, data.start, data.machine
        self._tokens = {symbol: token for token, symbol in enumerate(machine.alphabet)}
        self._names = dict(enumerate(map(str, data.classes)))
        if len({*self._names.values(), _UNSCORED}) <= len(data.classes):
            self._names = dict(enumerate(map(repr, data.classes)))
        name_of = dict(zip(data.classes, self._names.values(), strict=True))
        labels = [name_of.get(label, _UNSCORED) for label in machine.labels]
        self.truth = MooreMachine(machine.alphabet, machine.transitions, labels, machine.start)

    def __call__(self, words: Sequence[Word]) -> list[str]:
        from seq_models import evaluate

        lengths = np.array([len(word) for word in words])
        tokens = np.full((len(words), lengths.max() + 1), self._start)
        inside = np.arange(lengths.max()) < lengths[:, None]
        tokens[:, 1:][inside] = [self._tokens[symbol] for word in words for symbol in word]
        positions = lengths[:, None]
        data = SimpleNamespace(
            tokens=tokens, lengths=lengths + 1, positions=positions, targets=0 * positions - 1
        )
        classes = evaluate(self._model, data).predictions[:, 0].tolist()
        # A curriculum can give a model more classes than its last task has.
        return [
            _UNSCORED if true == _UNSCORED else self._names.get(own, f"class {own}")
            for own, true in zip(classes, self.truth.outputs(words), strict=True)
        ]

    def extract(self, data: TrackingSet, max_queries: int, seed: int) -> Result:
        """From a random scored prefix of each word. It asks no longer word."""
        longest, rng = data.tokens.shape[1] - 1, np.random.default_rng(seed)
        ends = zip(data.words, (own[own >= 0] for own in data.positions), strict=True)
        return extract(
            FunctionModel(self, max_length=longest),
            self.truth.alphabet,
            words=[word[: rng.choice(own)] for word, own in ends if len(own)],
            target=self.truth,
            method=Direct(checks=(GivenWords(), RandomWp(per_transition=1))),
            max_states=2 * self.truth.num_states + _STATES_OF_SLACK,
            max_queries=max_queries,
            time_limit=None,
            seed=seed,
        )


def record_machine(run: Run, tracker: Tracker, result: Result, errors: Sequence[Word]) -> None:
    """`errors` are further words that the model is known to get wrong."""
    machine, truth = result.automaton, tracker.truth
    assert isinstance(machine, MooreMachine)
    assert result.target is not None
    difference = machine.distinguishing_word(truth)
    error = min([*(e.word for e in result.target.model_errors), *errors], key=len, default=None)
    fidelity = result.fidelity
    faithful = (
        fidelity.rate >= _LEAST_FIDELITY if fidelity.count else not result.target.model_errors
    )
    run.record("exact", difference is None and faithful, percent=True)
    run.record("states", machine.num_states)
    run.record("true states", truth.num_states)
    run.record("fidelity", fidelity.rate, percent=True)
    run.record("shortest difference", np.nan if difference is None else len(difference))
    run.record("shortest error", np.nan if error is None else len(error))

    def answer(word: Word, own: object) -> str:
        shown = f'"{" ".join(word)}"' if word else "the empty word"
        return f"{shown}, where it gives {own} in place of {truth.outputs([word])[0]}."

    lines = [f"The extracted machine is the true one, with {truth.num_states} states."]
    if not faithful:
        lines = ["The extracted machine equals the true one, but the model does not follow it."]
    if difference is not None:
        lines = [
            "The extracted machine is not the true one. A shortest word on which it fails is "
            + answer(difference, machine.outputs([difference])[0])
        ]
    lines.append(
        "No word was found on which the model errs."
        if error is None
        else f"The shortest word found on which the model errs has length {len(error)}: "
        + answer(error, tracker([error])[0])
    )
    run.note("Verdict", "\n".join(lines))
    save(machine, run.folder / "extracted.json")
    if run.seed == 0 and machine.transitions.size <= _MOST_EDGES_DRAWN:
        run.automaton("The extracted machine", machine)
