"""Making the runs' models, and checking them against the data."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from seq_models._base.data import Samples
from seq_models._base.errors import ModelError
from seq_models._base.names import Names, names_of, set_names, widest
from seq_models._base.seeding import seeded
from seq_models._files.model_files import weights_of
from seq_models._inference.causality import check_causal
from seq_models._models.modules import evaluating, logits_at
from seq_models._models.presets import is_built_in
from seq_models._training.curriculum import Run
from seq_models._training.lesson import Curriculum, Lesson
from seq_models._training.state import RunState, trained_parameters

_PROBE_LENGTH = 48


def start(
    make_model: Callable[[int], nn.Module],
    runs: Sequence[Run],
    curriculum: Curriculum,
    device: torch.device,
) -> list[RunState]:
    """The runs before their first step, with models that have been checked against all the data."""
    fitting: set[object] = set()
    states = [_start(make_model, run, curriculum, device, fitting) for run in runs]
    parameters = [id(p) for state in states for p in trained_parameters(state.model)]
    if len(set(parameters)) < len(parameters):
        raise ModelError("Two runs share parameters. make_model must build a new model.")
    return states


def _start(
    make_model: Callable[[int], nn.Module],
    run: Run,
    curriculum: Curriculum,
    device: torch.device,
    fitting: set[object],
) -> RunState:
    """`fitting` gathers the built-in configs that have passed, and need no second check."""
    with seeded(int(run.seed), device):
        model = make_model(int(run.seed))
        if not isinstance(model, nn.Module):
            raise ModelError(f"make_model must return an nn.Module, not {type(model).__name__}.")
        if not trained_parameters(model):
            raise ModelError("The model has no parameter that requires a gradient.")
        if any(parameter.is_complex() for parameter in model.parameters()):
            raise ModelError("Complex parameters cannot be trained. Store torch.view_as_real(p).")
        model.to(device)
        shape = model.config if is_built_in(model) else object()
        if shape not in fitting:
            _require_fit(model, curriculum.lessons, device)
            fitting.add(shape)
    _name(model, curriculum.names)
    return RunState(run, model, weights_of(model))


def _name(model: nn.Module, names: Names) -> None:
    if not names_of(model).agree(names):
        raise ModelError(
            "The model was trained with another vocabulary, in which the data's tokens or classes "
            "have other numbers. Make the data with the model's vocabulary."
        )
    set_names(model, widest([names_of(model), names]))


def require_sizes(model: nn.Module, samples: Samples, device: torch.device) -> None:
    """Refuse data that the model cannot read or predict. A first call fills in lazy modules."""
    samples.require_within(model.config.vocab_size if is_built_in(model) else None, None)
    longest, highest = samples.needed.argmax(), samples.tokens.max(axis=1).argmax()
    tokens, positions, _ = samples.batch(np.array([longest, highest]), device)
    try:
        with torch.no_grad(), evaluating(model):
            samples.require_within(None, logits_at(model, tokens, positions).shape[-1])
    except IndexError as error:
        raise ModelError(
            f"{samples.name}: the model cannot read {tokens.shape[1]} tokens with ids up to "
            f"{int(tokens.max())} ({error}). Enlarge its vocabulary or its position table."
        ) from error


def _require_fit(model: nn.Module, lessons: Sequence[Lesson], device: torch.device) -> None:
    """Fail now, not in a late stage."""
    data = [d for lesson in lessons for d in (lesson.sampler.data(0), lesson.objective.validation)]
    for samples in data:
        require_sizes(model, samples, device)
    if not is_built_in(model):
        length = max(2, min(_PROBE_LENGTH, *(int(samples.needed.max()) for samples in data)))
        check_causal(model, vocab_size=int(data[0].tokens.max()) + 1, length=length)
