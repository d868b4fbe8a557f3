"""The model of an in-context training: a built-in one, or what a user's factory makes."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

import seq_models
from dfa_experiments._base.contents import content_of_files
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.identity import identify, identify_arrays
from dfa_experiments._base.own_files import Reads, noting_reads
from dfa_experiments._base.user_code import (
    call,
    check_options,
    files_of,
    is_reference,
    load_object,
    own_code,
    parameters_of,
    with_mixers,
)

Sizes = tuple[int, int]
"""The numbers of tokens and of classes."""

_GIVEN = ("vocab_size", "num_classes", "seed")
_MOST_PARAMETERS = 500_000_000
_MOST_LAYERS = 1000
_BYTES_PER_PARAMETER = 20  # itself, its best value, its gradient and AdamW's two moments

_read: defaultdict[str, dict[str, set[Path]]] = defaultdict(dict)  # by model and options


def build(name: str, options: Mapping[str, Any], sizes: Sizes, seed: int) -> nn.Module:
    arguments = {"vocab_size": sizes[0], "num_classes": sizes[1], **options}
    if not (code := own_code(name, options)):
        return seq_models.build_model(name, seed=seed, **with_mixers(arguments, str))
    with noting_reads(reads := Reads(set)):
        if is_reference(name):
            # A checkpoint lacks what a module draws and keeps outside its state, so a model that
            # is opened must draw as the trained one did.
            model = call(name, load_object(name), seed, arguments)
        else:
            model = seq_models.build_model(name, seed=seed, **with_mixers(arguments, load_object))
    if reads:
        _read[repr(code)][repr(options)] = set().union(*reads.values())
    if not isinstance(model, nn.Module):
        raise ExperimentError(f"{name} returned a {type(model).__name__}, not a torch module.")
    return model


def check(name: str, options: Mapping[str, Any], sizes: Sizes, length: int, device: str) -> None:
    """`length` is that of the longest row which the model will read."""
    known = parameters_of(load_object(name)) if is_reference(name) else usual_options(name)
    check_options("model", options, known, _GIVEN)
    if not is_reference(name):
        _check_size(name, options, sizes)
    model = build(name, options, sizes, 0)
    if own_code(name, options):
        # A cluster's login node has no GPU.
        model = model.to(device) if device == "cpu" or torch.cuda.is_available() else model
        seq_models.check_causal(model, vocab_size=sizes[0], length=max(2, length))


def _check_size(name: str, options: Mapping[str, Any], sizes: Sizes) -> None:
    layers = (options.get(key) for key in ("layers", "repeats"))
    if any(isinstance(count, int) and count > _MOST_LAYERS for count in layers):
        raise ExperimentError(f"The model is too large: the limit is {_MOST_LAYERS:,} layers.")
    if own_code(name, options):
        return
    with torch.device("meta"):
        count = sum(p.numel() for p in build(name, options, sizes, 0).parameters())
    if count > _MOST_PARAMETERS:
        raise ExperimentError(
            f"The model is too large: it has {count:,} parameters, and needs "
            f"{count * _BYTES_PER_PARAMETER / 1e9:,.1f} GB or more to train. The limit is "
            f"{_MOST_PARAMETERS:,}. A model of your own, as model=FILE.py:factory, has no limit."
        )


def content(name: str, options: Mapping[str, Any], sizes: Sizes) -> str:
    """Of the files that building it reads, and of the tensors that no seed changes.

    Those tensors show a file that a library reads without Python, as safetensors does.
    """
    models = [build(name, options, sizes, seed) for seed in (0, 1)]
    fixed = []
    for one, other in zip(*([*m.parameters(), *m.buffers()] for m in models), strict=False):
        with suppress(RuntimeError, TypeError, ValueError):  # lazy, sparse or quantised
            if torch.equal(one, other):
                fixed.append(identify_arrays([one.detach().cpu().real.double().numpy()]))
    classes = {type(module) for module in models[0].modules()}
    files = {file for code in own_code(name, options) for file in files_of(code, classes)}
    # A build that reads nothing may have kept what one with other options read.
    builds = _read[repr(own_code(name, options))]
    read = builds.get(repr(options)) or set().union(*builds.values())
    return identify([fixed, content_of_files(files | read)])


@cache
def usual_options(name: str) -> dict[str, Any]:
    config = seq_models.build_model(name, vocab_size=1, num_classes=1).config
    return {field.name: getattr(config, field.name) for field in fields(config) if field.init}
