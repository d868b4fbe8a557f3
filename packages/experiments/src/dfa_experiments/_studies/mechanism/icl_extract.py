"""The two papers joined: the Moore machine that an in-context learner runs, given one prompt."""

from functools import partial

import numpy as np
from pydantic import Field

from dfa_core import MooreMachine
from dfa_experiments._api import Answer, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.measures import (
    AUTO,
    SCORING,
    needs_training,
    record_accuracy,
)
from dfa_experiments._studies._shared.trajectory_settings import TrajectorySettings
from dfa_experiments._studies._shared.wording import (
    IN_CONTEXT,
    MODEL_NAMES,
    REACHES_CEILING,
    SEQUENCE_TERMS,
)
from dfa_experiments._studies.in_context import _agarwal as agarwal
from dfa_experiments._studies.in_context._agarwal import CONV_ATTENTION, RECIPES, TRANSFORMER
from dfa_experiments._studies.mechanism._attention import record_attention
from dfa_experiments._studies.mechanism._prompt_machine import Prompt, recovered, wrong_edges
from lstar_extract import Direct, GivenWords, Result, extract


class ExtractSettings(TrajectorySettings):
    prompts: int = Field(100, ge=1)
    """The test prompts to extract from."""
    words: int = Field(250, ge=10)
    """Random action words for each prompt: a fifth are held out, the rest check hypotheses."""
    word_length: int = Field(12, ge=1)
    """Their greatest length."""
    max_queries: int = Field(1500, ge=1)
    """The words that may be asked for each prompt."""


def measure(settings: ExtractSettings, run: Run) -> None:
    from seq_models import Decoder

    trained = run.trained(settings.training(run.seed))
    record_accuracy(run, trained.model, trained.data.test)
    test = trained.data.test.subset(slice(settings.prompts))
    rng, drawn = np.random.default_rng(run.seed), set()
    found: dict[str, list[float]] = {name: [] for name in (*_RATES, *_FIDELITIES, *_COUNTS)}
    for row in range(len(test)):
        run.progress("extracting", row, len(test))
        prompt = Prompt(test, row)
        lengths = rng.integers(1, settings.word_length + 1, settings.words)
        result = extract(
            partial(prompt.run_free, trained.model),
            prompt.alphabet,
            words=[tuple(rng.choice(prompt.alphabet, length).tolist()) for length in lengths],
            method=Direct(learner="lstar", checks=(GivenWords(),)),
            max_queries=settings.max_queries,
            time_limit=None,
            seed=run.seed,
        )
        machine, truth = result.automaton, prompt.truth()
        assert isinstance(machine, MooreMachine)
        verdicts = list(recovered(machine, truth, prompt.shown()).values())
        equal = machine.distinguishing_word(truth) is None
        found["prompts recovered"] += [all(verdicts)] if verdicts else []
        found["transitions recovered"] += verdicts
        found["machines equal"].append(equal)
        found["out of queries"].append(result.stop_reason != "converged")
        for name, value in _measured(result).items():
            found[name].append(value)
        if (outcome := (equal, all(verdicts))) not in drawn:
            drawn.add(outcome)
            run.automaton(f"Prompt {row}: the true automaton", truth)
            title = f"Prompt {row}: extracted, {_OUTCOMES[outcome]}"
            run.automaton(title, machine, marked=wrong_edges(machine, truth))

    run.record("prompts that count", len(found["prompts recovered"]))
    for name, values in found.items():
        run.record(name, np.mean(values) if values else np.nan, percent=name not in _COUNTS)
    if isinstance(trained.model, Decoder) and trained.model.attention_blocks:
        record_attention(run, trained.model, trained.data.validation, test)


def _measured(result: Result) -> dict[str, float]:
    """A rate that had no unasked word is left out, and so stays out of the mean over prompts."""
    found: dict[str, float] = {
        "states": result.automaton.num_states,
        "unasked words": result.fidelity.count,
    }
    for suffix, fidelity in (("", result.fidelity), (", longer", result.fidelity_longer)):
        if fidelity and fidelity.count:
            found[f"fidelity{suffix}"] = fidelity.rate
            found[f"majority rate{suffix}"] = fidelity.majority
    if result.readable:
        found["readable states"] = result.readable.automaton.num_states
        if result.readable.fidelity.count:
            found["readable fidelity"] = result.readable.fidelity.rate
    return found


_RATES = ("prompts recovered", "transitions recovered", "machines equal", "out of queries")
_FIDELITIES = (
    "fidelity",
    "majority rate",
    "fidelity, longer",
    "majority rate, longer",
    "readable fidelity",
)
_COUNTS = ("readable states", "states", "unasked words")
_OUTCOMES = {
    (True, True): "equal to it",
    (False, True): "wrong (red) only past what was shown",
    (False, False): "wrong (red) on what was shown",
}

study = Study(
    name="icl-extract",
    summary="The Moore machine that an in-context learner runs, beside the true one.",
    settings=ExtractSettings,
    needs=needs_training,
    measure=measure,
    quick=Preset(CONV_ATTENTION | {"prompts": 20}, TRANSFORMER | {"prompts": 20}, recipes=RECIPES),
    paper=Preset(CONV_ATTENTION | AUTO, TRANSFORMER | AUTO, seeds=5, recipes=RECIPES),
    names=MODEL_NAMES,
    views=[
        Introduction(
            title="Does a model that learns in context really run the automaton that its prompt "
            "shows?",
            source=f"{agarwal.SOURCE} Extracting automata from a trained model follows Zhang, Wei "
            "and Sun (2024).",
            note=f"{IN_CONTEXT} After training, one prompt at a time is held fixed. L* then "
            "extracts the Moore machine that the model runs after that prompt, and it is "
            "compared with the true one.",
            terms=SEQUENCE_TERMS,
        ),
        Answer(
            title="For at least 95% of the prompts, does the extracted machine have every "
            "transition that the demonstrations show?",
            metric="prompts recovered",
            reaches=0.95,
            also=("machines equal", "fidelity"),
        ),
        REACHES_CEILING,
        Table(
            title="Extracted machines",
            metrics=("prompts that count", *_RATES, "states", "accuracy", "ceiling"),
            note="L* asks the free-running model for its state after sequences of actions. A "
            "transition counts if the demonstrations show it, and shown transitions lead to "
            "it from the query's start. A prompt counts if it has such a transition, and is "
            "recovered if the machine has them all. To be equal, a machine also needs the "
            "transitions that were never shown. Accuracy and ceiling are for the whole test "
            f"set. {SCORING}",
        ),
        Table(
            title="Fidelity to the model",
            metrics=(*_FIDELITIES, *_COUNTS),
            note="These are means over the prompts. Longer words have the 20 lengths past "
            "word_length. The readable machine is the best one with at most 30 states.",
        ),
        Table(
            title="Attention",
            metrics=("attention on the pair", "even attention", "layer", "tokens after the pair"),
            note="This is the share of one head's attention that falls just after earlier "
            "occurrences of the query's state and action, beside what even attention would "
            "give. The head is chosen on validation prompts.",
        ),
    ],
)
