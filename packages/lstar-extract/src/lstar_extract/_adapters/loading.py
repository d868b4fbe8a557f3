"""Hugging Face models and tokenizers by name, folder or object: no pickle, no remote code."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._base.errors import ExtractionError
from .architecture import reads_ahead
from .inference import check_module

_SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def open_model(model: Any, auto_class: str, device: str | None) -> Any:
    """The object itself, or the model of that name or folder in float32 on `device`."""
    if isinstance(model, str | os.PathLike):
        return _load_model(_source(model), auto_class, device)
    check_module(model, "A Hugging Face adapter")
    if not hasattr(model, "config"):
        raise ExtractionError(
            f"{type(model).__name__} is not a Hugging Face model. Use TorchModule for it."
        )
    if device is not None:
        raise ExtractionError(
            "device applies to a model loaded by name or folder. A model object runs where it "
            "is: move it yourself, with model.to(device)."
        )
    return model


def open_causal_model(model: Any, device: str | None) -> Any:
    """As `open_model`, for a model that predicts the next token."""
    model = open_model(model, "AutoModelForCausalLM", device)
    if model.get_output_embeddings() is None or model.config.is_encoder_decoder:
        raise ExtractionError(
            f"{type(model).__name__} is not a causal language model. Load it with "
            "AutoModelForCausalLM, or use HuggingFaceClassifier for a classifier."
        )
    if reads_ahead(model):
        raise ExtractionError(
            f"This {model.config.model_type} is a masked language model, not a causal one: its "
            "last position scores the token that stands there, and not the next. Use "
            "TorchModule, with a forward that reads the scores at a mask token."
        )
    return model


def open_tokenizer(tokenizer: Any, model: Any) -> Any:
    """The object itself, or the tokenizer of that name or folder; by default the model's own."""
    import transformers

    if tokenizer is None:
        tokenizer = model.config.name_or_path
        if not tokenizer:
            raise ExtractionError(
                "The model does not say where its tokenizer is. Give the adapter a tokenizer, "
                "or encode: a function from a word to its token ids."
            )
    if not isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    source = _source(tokenizer)
    with _loading(f"the tokenizer of {source!r}"):
        loaded = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    # Without tokenizer files, transformers builds one that knows only its special tokens.
    if len(loaded) <= len(set(loaded.all_special_ids)):
        raise ExtractionError(
            f"{source!r} holds no tokenizer. Save one there with tokenizer.save_pretrained, or "
            "give the adapter a tokenizer or encode."
        )
    return loaded


def _source(name: str | os.PathLike[str]) -> str:
    path, text = Path(name).expanduser(), os.fspath(name)
    if path.is_dir():
        return str(path)
    if path.is_file():
        raise ExtractionError(f"{text!r} is a file. Give the folder that save_pretrained wrote.")
    if not isinstance(name, str) or text.startswith((".", "/", "~")) or text.count("/") > 1:
        raise ExtractionError(f"The model folder {text!r} does not exist.")
    return text


def _load_model(source: str, auto_class: str, device: str | None) -> Any:
    import torch
    import transformers

    if Path(source).is_dir() and not Path(source, "config.json").is_file():
        raise ExtractionError(
            f"{source!r} has no config.json. Give the folder that save_pretrained wrote."
        )
    with _loading(f"the model {source!r}"), torch.random.fork_rng(devices=[]):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        _require_safetensors(source, config)
        model, info = getattr(transformers, auto_class).from_pretrained(
            source,
            config=config,
            dtype=torch.float32,  # in bfloat16, logits move by 0.02 with the batch's shape
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if info["missing_keys"]:
        raise ExtractionError(
            f"{source!r} has no weights for {', '.join(sorted(info['missing_keys'])[:4])}, so "
            f"as a {type(model).__name__} it would answer at random. Give a model that was "
            "trained for this task."
        )
    try:
        return model.to(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ExtractionError(
            f"Cannot use the device {device!r}: {str(error).splitlines()[0]}. Try 'cpu'."
        ) from error


def _require_safetensors(source: str, config: Any) -> None:
    """Asked for safetensors that a hub model lacks, transformers has the hub convert it."""
    from transformers.utils.hub import cached_file

    named = getattr(config, "transformers_weights", None)
    for name in [named] if named else _SAFE_WEIGHTS:
        if name.endswith((".safetensors", ".safetensors.index.json")) and cached_file(
            source, name, _raise_exceptions_for_missing_entries=False
        ):
            return
    raise ExtractionError(
        f"{source!r} has no safetensors weights, and pickled ones can run code. If you trust "
        "it, load it yourself and pass the object, or save it again with save_pretrained."
    )


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """Keep transformers from printing, and turn its many kinds of failure into one."""
    from transformers.utils import logging

    log: Any = logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except ExtractionError:
        raise
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise ExtractionError(f"Cannot load {what}: {reason}") from error
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()
