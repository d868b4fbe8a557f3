"""The model of an in-context training: a built-in one, or what a user's factory makes."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from torch import nn

import seq_models
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.factories import call, check_options, parameters_of
from dfa_experiments._base.user_code import is_reference, load_object

Sizes = tuple[int, int]
"""The numbers of tokens and of classes."""

_GIVEN = ("vocab_size", "num_classes", "seed")


def build(name: str, options: Mapping[str, Any], sizes: Sizes, seed: int) -> nn.Module:
    arguments = {"vocab_size": sizes[0], "num_classes": sizes[1], **options}
    if not is_reference(name):
        return seq_models.build_model(name, seed=seed, **arguments)
    # A checkpoint lacks what a module draws and keeps outside its state, so a model that is opened
    # must draw as the trained one did.
    model = call(name, load_object(name), seed, arguments)
    if not isinstance(model, nn.Module):
        raise ExperimentError(f"{name} returned a {type(model).__name__}, not a torch module.")
    return model


def check(name: str, options: Mapping[str, Any], sizes: Sizes, device: str) -> None:
    known = parameters_of(load_object(name)) if is_reference(name) else usual_options(name)
    check_options("model", options, known, _GIVEN)
    model = build(name, options, sizes, 0)
    if is_reference(name):
        # A cluster's login node has no GPU.
        here = device == "cpu" or torch.cuda.is_available()
        seq_models.check_causal(model.to(device) if here else model, vocab_size=sizes[0])


@cache
def usual_options(name: str) -> dict[str, Any]:
    return vars(seq_models.build_model(name, vocab_size=1, num_classes=1).config)
