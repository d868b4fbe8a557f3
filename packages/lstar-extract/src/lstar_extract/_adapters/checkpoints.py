"""Hugging Face models and tokenizers by name, folder or object: no pickle, no remote code."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, final

from .._base.errors import ExtractionError, require_modules
from .readout import output_tensor
from .running import check_module
from .tokenizing import TextEncoding

if TYPE_CHECKING:
    from torch import Tensor

_CACHE_NAMES = ("cache", "past_key_values")  # older releases of transformers have the second
_SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_LIMITS = (
    "max_position_embeddings",
    "max_seq_len",  # MPT, DBRX
    "max_sequence_length",  # the first LLaMA and OLMo
    "max_encoder_position_embeddings",  # LED
    "max_target_positions",  # Whisper's decoder
)
_NO_LIMIT = 10**9  # a tokenizer without a limit reports 1e30


@final
class CausalCheckpoint:
    """A Hugging Face causal language model on the hub or in a folder, as the adapters open it.

    Making one reads no weights, so it is a cheap check. Needs the `hf` extra.

    Attributes:
        tokenizer: The model's own tokenizer.
        max_tokens: The most tokens that the model takes, or None if nothing says.

    Raises:
        ExtractionError: If it cannot be read, or is another kind of model.
    """

    def __init__(self, name: str | os.PathLike[str]) -> None:
        require_modules("CausalCheckpoint", "torch", "transformers")
        self._name, config = name, _config(_source(name))
        _require_causal(config, config.architectures or ())
        self.tokenizer = open_tokenizer(name, config)
        self.max_tokens = longest_input(config, self.tokenizer)

    def encode(self, prompt: str) -> list[int]:
        """Return a prompt's token ids, after any start token that the tokenizer itself adds."""
        return TextEncoding(self.tokenizer, " ", "{}", closed=False).opened(prompt)

    def load(self, device: str | None = None, dtype: str = "float32") -> Any:
        """Return the model in evaluation mode, by default on a GPU if there is one.

        Raises:
            ExtractionError: If the weights are pickled, damaged or incomplete.
        """
        return open_causal_model(self._name, device, dtype)


def open_classifier(model: Any, device: str | None) -> Any:
    """The object itself, or the sequence classifier of that name or folder."""
    import transformers

    model, kinds = _open(model, "AutoModelForSequenceClassification", device, "float32")
    # A class that transformers lacks is the user's own, and may be called anything.
    known = [kind for kind in kinds if hasattr(transformers, kind) or "TokenClassif" in kind]
    if known and not any("SequenceClassif" in kind for kind in known):
        raise ExtractionError(
            f"{kinds[0]} is not a sequence classifier. Load one with "
            "AutoModelForSequenceClassification, or use CausalLanguageModel for a language model "
            "and TorchModule for anything else."
        )
    return model


def open_causal_model(model: Any, device: str | None, dtype: str = "float32") -> Any:
    """The object itself, or the model of that name or folder, which predicts the next token."""
    if isinstance(model, str | os.PathLike):
        config = _config(_source(model))  # as stored: loading turns some kinds into decoders
        _require_causal(config, config.architectures or ())
    model, kinds = _open(model, "AutoModelForCausalLM", device, dtype)
    _require_causal(model.config, kinds, has_head=model.get_output_embeddings() is not None)
    return model


def causal_call(model: Any) -> Callable[..., tuple[Tensor, Any]]:
    """From tokens [B, T] to the logits of at least the last `kept` positions, and the new cache."""
    accepted = inspect.signature(model.forward).parameters
    name = next((name for name in _CACHE_NAMES if name in accepted), "")

    def call(tokens: Tensor, kept: int, cache: Any = None, caching: bool = False) -> Any:
        before = 0 if cache is None else cache.get_seq_length()
        mask = tokens.new_ones((len(tokens), before + tokens.shape[1]))
        wishes = {"attention_mask": mask, name: cache, "use_cache": caching, "logits_to_keep": kept}
        output = model(input_ids=tokens, **{k: v for k, v in wishes.items() if k in accepted})
        return output_tensor(output, "[words, positions, tokens]"), output[1] if caching else None

    return call


def _require_causal(config: Any, kinds: Sequence[str], has_head: bool = True) -> None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    kind = kinds[0] if kinds else config.model_type
    if not has_head or config.is_encoder_decoder or kind.endswith(("Classification", "Answering")):
        raise ExtractionError(
            f"{kind} is not a causal language model. Load one with AutoModelForCausalLM, or use "
            "HuggingFaceClassifier for a classifier."
        )
    masked = config.model_type in (*MODEL_FOR_MASKED_LM_MAPPING_NAMES, "bert-generation", "xlnet")
    causal = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if "MaskedLM" in kind or (masked and not causal):
        raise ExtractionError(
            f"This {config.model_type} is a masked language model, not a causal one: its last "
            "position scores the token that stands there, and not the next. Use TorchModule, "
            "with a forward that reads the scores at a mask token."
        )


def open_tokenizer(tokenizer: Any, config: Any) -> Any:
    """The object itself, or the tokenizer of that name or folder; by default the model's own."""
    import transformers

    if tokenizer is None:
        tokenizer = config.name_or_path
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


def longest_input(config: Any, tokenizer: Any, model: Any = None) -> int | None:
    """The most tokens that the model takes, special ones included; None if nothing says."""
    limits = [getattr(config.get_text_config(), name, None) for name in _LIMITS]
    limits.append(getattr(tokenizer, "model_max_length", None))
    for name, table in model.named_modules() if model is not None else ():
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            # RoBERTa's family numbers positions from just after the padding index.
            limits.append(len(table.weight) - table.padding_idx - 1)
    return min((n for n in limits if isinstance(n, int) and 0 < n < _NO_LIMIT), default=None)


def vocabulary_size(model: Any) -> int | None:
    """The number of token ids that the model embeds, if it says."""
    return getattr(model.config.get_text_config(), "vocab_size", None)


def _open(model: Any, auto_class: str, device: str | None, dtype: str) -> tuple[Any, list[str]]:
    """Also gives the names of the classes that it was made or saved as."""
    if isinstance(model, str | os.PathLike):
        return _load(_source(model), auto_class, device, dtype)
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
    return model, [type(model).__name__]


def _source(name: str | os.PathLike[str]) -> str:
    path, text = Path(name).expanduser(), os.fspath(name)
    if path.is_dir():
        return str(path)
    if path.is_file():
        raise ExtractionError(f"{text!r} is a file. Give the folder that save_pretrained wrote.")
    if not isinstance(name, str) or text.startswith((".", "/", "~")) or text.count("/") > 1:
        raise ExtractionError(f"The model folder {text!r} does not exist.")
    return text


def _config(source: str) -> Any:
    import transformers

    if Path(source).is_dir() and not Path(source, "config.json").is_file():
        raise ExtractionError(
            f"{source!r} has no config.json. Give the folder that save_pretrained wrote."
        )
    with _loading(f"the model {source!r}"):
        return transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)


def _load(source: str, auto_class: str, device: str | None, dtype: str) -> tuple[Any, list[str]]:
    import torch
    import transformers

    config = _config(source)
    kinds = list(config.architectures or ())
    with _loading(f"the model {source!r}"), torch.random.fork_rng(devices=[]):
        _require_safetensors(source, config)
        model, info = getattr(transformers, auto_class).from_pretrained(
            source,
            config=config,
            dtype=getattr(torch, dtype),  # in bfloat16, logits move by 0.02 with the batch's shape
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
    if info["unexpected_keys"] and not all(hasattr(transformers, kind) for kind in kinds):
        raise ExtractionError(
            f"{source!r} was saved as a {kinds[0]}, and a {type(model).__name__} would ignore its "
            f"{min(info['unexpected_keys'])}. Load it with its own class, and pass the object."
        )
    try:
        return model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), kinds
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
