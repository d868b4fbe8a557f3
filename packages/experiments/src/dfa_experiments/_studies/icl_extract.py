"""The two papers joined: the Moore machine that an in-context learner runs, given one prompt."""

from functools import partial

import numpy as np
from pydantic import Field

from dfa_core import MooreMachine
from dfa_experiments import InContextSettings, Preset, Run, Study, Table
from dfa_experiments._studies._agarwal import CONV_ATTENTION, TRANSFORMER
from dfa_experiments._studies._attention import record_attention
from dfa_experiments._studies._in_context import SCORING, needs_training, record_accuracy
from dfa_experiments._studies._prompt_machine import Prompt, recovered, wrong_edges
from lstar_extract import Direct, GivenWords, extract


class ExtractSettings(InContextSettings):
    prompts: int = Field(100, ge=1)
    """The test prompts to extract from."""
    words: int = Field(250, ge=10)
    """Random action words for each prompt: a fifth are held out, the rest check hypotheses."""
    word_length: int = Field(12, ge=1)
    """Their greatest length."""
    max_queries: int = Field(1500, ge=1)
    """The words that may be asked for each prompt."""


def measure(settings: ExtractSettings, run: Run) -> None:
    from seq_models import Transformer

    trained = run.trained(settings.training(run.seed))
    test = trained.data.test.subset(slice(settings.prompts))
    record_accuracy(run, trained.model, test)
    rng, rows, drawn = np.random.default_rng(run.seed), [], set()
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
        rows.append(
            (all(verdicts), np.mean(verdicts), equal, result.fidelity.rate, machine.num_states)
        )
        if (outcome := (equal, all(verdicts))) not in drawn:
            drawn.add(outcome)
            run.automaton(f"Prompt {row}: the true automaton", truth)
            title = f"Prompt {row}: extracted, {_OUTCOMES[outcome]}"
            run.automaton(title, machine, marked=wrong_edges(machine, truth))

    *rates, states = np.array(rows, float).mean(axis=0)
    for name, rate in zip(_RATES, rates, strict=True):
        run.record(name, rate, percent=True)
    run.record("states", states)
    if isinstance(trained.model, Transformer):
        record_attention(run, trained.model, trained.data.validation, test)


_RATES = ("prompts recovered", "transitions recovered", "machines equal", "fidelity")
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
    quick=Preset(CONV_ATTENTION | {"prompts": 20}, TRANSFORMER | {"prompts": 20}),
    paper=Preset(CONV_ATTENTION, TRANSFORMER, seeds=5),
    views=[
        Table(
            title="Extracted machines",
            metrics=(*_RATES, "states", "accuracy", "ceiling"),
            note="L* asks the model, running free, for its state after action words. A prompt is "
            "recovered if the machine has every transition that the demonstrations show and that "
            "shown transitions reach from the query's start. Equal also needs those never shown. "
            f"Fidelity is to the model, on held-out words. {SCORING}",
        ),
        Table(
            title="Attention",
            metrics=("attention on the pair", "even attention", "layer", "tokens after the pair"),
            note="The share of one head's attention that falls just after earlier occurrences of "
            "the query's (state, action) pair, beside the share of one pair among all. The head is "
            "chosen on validation prompts.",
        ),
    ],
)
