"""Pretrained language models on the in-context tasks, with no training."""

import inspect
from typing import Any

import numpy as np

from dfa_experiments._api import Answer, Introduction, Preset, Run, Study, Table
from dfa_experiments._api.work import Progress
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._studies._shared.example import record_prompt
from dfa_experiments._studies._shared.measures import record_baselines
from dfa_experiments._studies._shared.wording import REACHES_CEILING, SEQUENCE_TERMS
from dfa_experiments._studies.in_context import _agarwal as agarwal
from dfa_experiments._studies.in_context import _akyurek as akyurek
from dfa_experiments._studies.pretrained._prompts import Prompts
from dfa_experiments._studies.pretrained._settings import PretrainedSettings
from dfa_experiments._tasks.scoring import scores

_SHOWN_TOKENS = 400


def answer(model: Any, prompts: Prompts, progress: Progress) -> tuple[Any, Any]:
    """The classes' probabilities at each scored position, [positions, classes], and their mass.

    They are scaled to sum to 1, and the mass is their sum before that. One plain pass over a
    prompt gives all its positions.
    """
    import torch

    accepted = inspect.signature(model.forward).parameters

    @torch.no_grad()
    def logs(row: list[int], columns: Any) -> Any:
        tokens = torch.tensor([row], device=model.device)
        wishes = {
            "attention_mask": torch.ones_like(tokens),
            "use_cache": False,
            "logits_to_keep": len(row) - int(columns.min()),
        }
        logits = model(tokens, **{k: v for k, v in wishes.items() if k in accepted}).logits[0]
        scores = logits[columns - len(row)].float().log_softmax(dim=1)[:, prompts.candidates]
        if scores.isnan().any():
            raise ExperimentError("The model returned NaN. Check its weights and precision.")
        return scores.cpu()

    found = []
    for index, (row, columns) in enumerate(zip(prompts.rows, prompts.columns, strict=True)):
        progress("answering", index, len(prompts.rows))
        found.append(logs(row, columns))
        if not index:
            read = int(columns[0]) + 1
            altered = logs(row[:read] + prompts.candidates[:1] * (len(row) - read), columns)
            if not altered[0].allclose(found[0][0], atol=100 * torch.finfo(model.dtype).eps + 1e-3):
                raise ExperimentError(
                    "The model's prediction depends on later tokens, so it would see its answers. "
                    "Give a causal language model."
                )
    scores = torch.cat(found)
    return scores.softmax(dim=1).numpy(), scores.exp().sum(dim=1).numpy()


def measure(settings: PretrainedSettings, run: Run) -> None:
    task, checkpoint = settings.tested(), settings.checkpoint()
    test, prompts = task.tests[""], settings.tokens(task, checkpoint)
    with settings.explaining():
        model = checkpoint.load(
            run.device, "bfloat16" if settings.precision == "bf16" else "float32"
        )
    found = np.zeros((*test.positions.shape, task.num_classes), np.float32)
    found[test.positions >= 0], mass = answer(model, prompts, run.progress)
    for name, score in scores(task, test, found).items():
        run.record(name, **score._asdict())
    run.record("mass on the symbols", mass.mean(), percent=True)
    record_baselines(run, task)
    spelling = "The text that the model reads for these tokens is under “Run by run”."
    record_prompt(run, test, found.argmax(axis=-1), note=spelling)
    shown = checkpoint.tokenizer.decode(prompts.rows[0][:_SHOWN_TOKENS])
    run.note("How the first prompt begins", shown)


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
