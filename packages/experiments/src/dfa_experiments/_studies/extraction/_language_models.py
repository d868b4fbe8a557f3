"""Trained models as language models for extraction, and extracted automata beside the truth."""

from typing import TYPE_CHECKING

import numpy as np

from dfa_core import ProbabilisticAutomaton, Word
from icl_data import RegBenchSet
from lstar_extract import ProbabilisticResult, TorchLanguageModel

if TYPE_CHECKING:
    from torch import Tensor, nn

LIKELY = 0.05
"""A step under this probability is left out of pictures, and of the comparison of transitions."""

_PROMPTS_AT_ONCE = 32
_TRUE_WORDS = 500


def of_words(model: "nn.Module", truth: ProbabilisticAutomaton, length: int) -> TorchLanguageModel:
    """A model of the task language-model, on words no longer than it was trained on."""
    mark = len(truth.alphabet)
    return TorchLanguageModel(model, truth.alphabet, start=mark, end=mark, max_length=length + 1)


def after_prompt(
    model: "nn.Module", test: RegBenchSet, row: int, length: int
) -> TorchLanguageModel:
    """A RegBench learner that writes one more string after a frozen prompt."""
    import torch

    from seq_models import Transformer

    prompt = torch.tensor(test.tokens[row, : test.lengths[row]].tolist())

    def forward(tokens: "Tensor") -> "Tensor":
        parts = []
        for words in torch.split(tokens, _PROMPTS_AT_ONCE):
            whole = torch.cat([prompt.to(words.device).expand(len(words), -1), words], dim=1)
            last = torch.arange(len(prompt), whole.shape[1], device=words.device)
            # A transformer's last block then computes these rows alone.
            scored = isinstance(model, Transformer)
            parts.append(model(whole, last.expand_as(words)) if scored else model(whole)[:, last])
        return torch.cat(parts)

    return TorchLanguageModel(
        model, test.class_names, start=test.separator, forward=forward, max_length=length + 1
    )


def likely_part(automaton: ProbabilisticAutomaton) -> ProbabilisticAutomaton:
    """The automaton without its unlikely steps, and without the states that only those reach."""
    rows = automaton.probabilities
    rows = np.where(rows >= np.minimum(LIKELY, rows.max(axis=1, keepdims=True)), rows, 0)
    rows /= rows.sum(axis=1, keepdims=True)
    parts = automaton.alphabet, automaton.transitions, rows, automaton.start
    return ProbabilisticAutomaton(*parts).minimize()


def same_transitions(one: ProbabilisticAutomaton, other: ProbabilisticAutomaton) -> bool:
    """Whether their likely steps form the same graph. Minimal automata are numbered alike."""
    one, other = likely_part(one), likely_part(other)
    return np.array_equal(one.transitions, other.transitions) and np.array_equal(
        one.probabilities > 0, other.probabilities > 0
    )


def true_prefixes(truth: ProbabilisticAutomaton, length: int, seed: int) -> list[Word]:
    """The prefixes, with repeats, of words from the true automaton."""
    words = truth.sample(_TRUE_WORDS, seed, max_length=length)
    return [word[:n] for word in words for n in range(len(word) + 1)]


def figures(
    result: ProbabilisticResult,
    model: TorchLanguageModel,
    truth: ProbabilisticAutomaton,
    prefixes: list[Word],
    within: float,
) -> dict[str, float]:
    """Those of the smallest automaton whose validation TVD is `within` of the best one's."""
    small, true_rows = result.smallest(within), truth.next_probabilities(prefixes)

    def from_truth(rows: np.ndarray) -> float:
        return float(np.abs(rows - true_rows).sum(axis=1).mean() / 2)

    return {
        "true states": truth.num_states,
        "states": small.automaton.num_states,
        "true transitions": same_transitions(small.automaton, truth),
        "TVD to the truth": from_truth(small.automaton.next_probabilities(prefixes)),
        "model's TVD to the truth": from_truth(model(prefixes)),
        "TVD": small.fidelity.tvd,
        "TVD, unseen": small.fidelity.unseen.tvd if small.fidelity.unseen else np.nan,
        "n-gram's TVD": small.ngram.tvd,
        "unigram's TVD": result.unigram.tvd,
        "largest states": result.frontier[-1].automaton.num_states,
        "largest TVD": result.frontier[-1].fidelity.tvd,
    }
