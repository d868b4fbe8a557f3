"""Pretrained language models on the in-context tasks, with no training."""

import numpy as np

from dfa_experiments._api import Answer, Introduction, Preset, Run, Study, Table
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.measures import record_baselines
from dfa_experiments._studies._shared.wording import REACHES_CEILING, SEQUENCE_TERMS
from dfa_experiments._studies.in_context import _agarwal as agarwal
from dfa_experiments._studies.in_context import _akyurek as akyurek
from dfa_experiments._studies.pretrained._pretrained_settings import PretrainedSettings
from dfa_experiments._tasks.scoring import scores

_SHOWN_TOKENS = 400


def measure(settings: PretrainedSettings, run: Run) -> None:
    from dfa_experiments._studies.pretrained._pretrained_model import (
        answer,
        load,
        tokenizer_and_config,
    )

    task = settings.tested()
    test, prompts = task.tests[""], settings.tokens(task)
    answers = answer(load(settings.name, run.device, settings.precision), prompts, run.progress)
    found = np.zeros((*test.positions.shape, task.num_classes), np.float32)
    found[test.positions >= 0] = answers.probabilities
    for name, score in scores(task, test, found).items():
        run.record(name, **score._asdict())
    run.record("mass on the symbols", answers.mass.mean(), percent=True)
    record_baselines(run, task)
    spelling = "The text that the model reads for these tokens is under “Run by run”."
    record_prompt(run, test, found.argmax(axis=-1), note=spelling)
    shown = (prompts.prefix + prompts.rows[0])[:_SHOWN_TOKENS]
    run.note("How the first prompt begins", tokenizer_and_config(settings.name)[0].decode(shown))


_MODELS = ["hf:distilbert/distilgpt2", "hf:openai-community/gpt2", "hf:HuggingFaceTB/SmolLM2-135M"]

study = Study(
    name="icl-pretrained",
    summary="Pretrained language models on the in-context tasks, beside the solver and n-grams.",
    settings=PretrainedSettings,
    measure=measure,
    quick=Preset({"format": ["letters", "digits"]}),
    paper=Preset(
        {
            "model": _MODELS,
            "task": ["3S3A", "5S5A", "regbench"],
            "prompts": 2000,
            "precision": "auto",
        }
    ),
    views=[
        Introduction(
            title="Can a pretrained language model learn an automaton from its prompt, with no "
            "further training?",
            source=f"{agarwal.SOURCE} {akyurek.SOURCE}",
            note="Each prompt describes a new random automaton, by walks through it or by "
            "strings that it writes. The language model reads the prompt as text, in the "
            "spelling that the setting format names, and predicts the next state or "
            "letter. Its weights never change.",
            terms=SEQUENCE_TERMS,
        ),
        Answer(
            title="Does the model beat the best n-gram baseline?",
            metric="accuracy",
            beats="baseline *-gram: accuracy",
        ),
        REACHES_CEILING,
        Table(
            title="Models",
            metrics=("accuracy", "TVD", "mass on the symbols"),
            note="The model reads each prompt as text, and its answer is the likeliest of the "
            "task's symbols as its next token. The mass is the probability that it gives those "
            "symbols together.",
        ),
        Table(
            title="Baselines",
            metrics=("baseline *",),
            pool=("model", "format", "format.*", "precision"),
            note="The task's baselines, scored on the same prompts.",
        ),
    ],
)
