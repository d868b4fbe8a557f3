"""The settings of a classifier of a regular language: its words, its model and its training."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainSerializer

import icl_data
from dfa_experiments._api.settings import MAY_BE_FILE, Precision, Settings
from dfa_experiments._base.identity import identify


def _check_language(source: str) -> str:
    icl_data.language(source)
    return source


def _stored_language(source: str) -> str:
    """A file is stored by its name and its language, so that editing it makes a new run."""
    if not os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a long regex)
        return source
    dfa = icl_data.language(source)
    return (
        f"{Path(source).name}@{identify([dfa.alphabet, dfa.transitions.tolist(), dfa.accepting])}"
    )


LanguageName = Annotated[
    str, AfterValidator(_check_language), PlainSerializer(_stored_language), MAY_BE_FILE
]


class ClassifierSetUp(Settings):
    language: LanguageName = "tomita-4"
    """A name, a regex or an automaton file."""
    architecture: Literal["bert", "albert", "distilbert"] = "bert"
    """With 2 layers, 2 heads and width 32."""
    lengths: tuple[int, ...] | None = None
    """Of the words; none for 0 to 15, 20, 25 and 30, or for a sparse language 0 to 64."""
    per_length: int = Field(default=1000, ge=2)
    """The most words of one length. 300 gives about as many as the paper has."""
    near_misses: float = Field(default=0.5, ge=0, le=1)
    """The share of non-members that are one edit from a member. The paper has none."""
    data_seed: int = Field(default=0, ge=0)
    """Seeds the words, which all runs share."""
    epochs: int = Field(default=50, ge=1)
    """The classifier's most epochs. The paper has 200."""
    words_per_epoch: int | None = Field(default=6400, ge=1)
    """Drawn by weight; none for as many as there are."""
    batch_size: int = Field(default=32, ge=1)
    """Words in a step. The paper has 1."""
    lr: float = Field(default=1e-3, gt=0)
    """AdamW's highest rate. The paper has 0.0005."""
    warmup_steps: int = Field(default=100, ge=0)
    """After them the rate falls linearly to zero. The paper has 500."""
    weight_decay: float = Field(default=0.01, ge=0)
    """AdamW's decay."""
    dropout: float = Field(default=0.0, ge=0, le=0.99)
    """The paper has 0.1."""
    init_scale: float = Field(default=0.15, gt=0, le=1)
    """The deviation of the first weights. The paper has 0.02."""
    stop_accuracy: float | None = Field(default=1.0, ge=0, le=1)
    """The validation accuracy that ends the training; none for never."""
    precision: Precision = "float32"
    """Of the classifier's training. bf16 needs a GPU, and auto takes it where the GPU has it."""
