"""A pretrained causal language model as a predictor of a task's classes."""

import copy
import inspect
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from dfa_experiments._api.work import Progress
from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._studies.pretrained._prompt_tokens import Prompts

# The logits of a batch, if the model gives them at every column.
_LOGITS = {"cpu": 1 << 26}
_GPU_LOGITS = 1 << 29


@dataclass(frozen=True)
class Answers:
    """For each scored position of each prompt, in order.

    Attributes:
        probabilities: [positions, classes], scaled to sum to 1.
        mass: [positions], their sum before that. The rest is on the model's other tokens.
    """

    probabilities: NDArray[np.float32]
    mass: NDArray[np.float32]


def _loaded(loader: Any, name: str, **options: Any) -> Any:
    logging: Any = transformers.utils.logging
    draws_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()  # They would tear the runner's own display.
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, the tokenizer and safetensors each have their own
        reason = str(error).strip().partition("\n")[0]
        raise ExperimentError(
            f"hf:{name} cannot be loaded as a causal language model: {reason}"
        ) from error
    finally:
        if draws_bars:
            logging.enable_progress_bar()


@lru_cache(maxsize=1)
def tokenizer_and_config(name: str) -> tuple[Any, Any]:
    config = _loaded(transformers.AutoConfig, name)
    if any("MaskedLM" in kind for kind in config.architectures or ()):
        raise ExperimentError(f"hf:{name} is a masked language model. Give a causal one.")
    return _loaded(transformers.AutoTokenizer, name), config


@lru_cache(maxsize=1)
def load(name: str, device: str, precision: str) -> Any:
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model, found = _loaded(
        transformers.AutoModelForCausalLM,
        name,
        use_safetensors=True,
        dtype=dtype,
        output_loading_info=True,
    )
    if missing := sorted(found["missing_keys"]):
        raise ExperimentError(
            f"hf:{name} has no weights for {missing[0]}, so it would answer at random. Give a "
            "causal language model."
        )
    return model.to(device).eval()


def check_length(config: Any, prompts: Prompts) -> None:
    longest = len(prompts.prefix) + max(map(len, prompts.rows))
    limit = getattr(config, "max_position_embeddings", None)
    if limit and longest > limit:
        raise ExperimentError(
            f"A prompt has {longest:,} tokens, and the model reads at most {limit:,}. Choose a "
            "smaller task or a shorter format."
        )


@torch.no_grad()
def answer(model: Any, prompts: Prompts, progress: Progress) -> Answers:
    """One pass over a prompt gives all its positions, and the shared prefix is computed once."""
    device, shared = model.device, None
    # A recurrent model's state cannot be copied to a batch in any one way.
    if prompts.prefix and not getattr(model, "_is_stateful", False):
        output = model(torch.tensor([prompts.prefix], device=device), use_cache=True)
        shared = next((v for v in output.values() if type(v) is transformers.DynamicCache), None)
    head = prompts.prefix if shared is None else []
    takes = inspect.signature(model.forward).parameters
    selects = "logits_to_keep" in takes
    past = "cache" if "cache" in takes else "past_key_values"  # by the version of transformers

    per_row = max(map(len, prompts.rows)) * model.get_input_embeddings().num_embeddings
    size = max(1, _LOGITS.get(device.type, _GPU_LOGITS) // per_row)
    probabilities, mass = [], []
    for first in range(0, len(prompts.rows), size):
        progress("answering", first, len(prompts.rows))
        rows = [torch.tensor(head + row) for row in prompts.rows[first : first + size]]
        columns = [own + len(head) for own in prompts.columns[first : first + size]]
        wanted = np.unique(np.concatenate(columns))
        kept = torch.from_numpy(wanted).to(device)
        options: dict[str, Any] = {"logits_to_keep": kept} if selects else {}
        if shared is not None:
            options[past] = cache = copy.deepcopy(shared)
            cache.batch_repeat_interleave(len(rows))
        # No column reads the padding on its right, so the mask can cover everything.
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(device)
        mask = tokens.new_ones(len(rows), len(prompts.prefix) - len(head) + tokens.shape[1])
        logits = model(tokens, attention_mask=mask, use_cache=shared is not None, **options).logits
        for row, own in zip(logits if selects else logits[:, kept], columns, strict=True):
            scores = row[np.searchsorted(wanted, own)].float().log_softmax(dim=1)
            probabilities.append(scores[:, prompts.candidates].softmax(dim=1).cpu().numpy())
            mass.append(scores[:, prompts.candidates].exp().sum(dim=1).cpu().numpy())
    return Answers(np.concatenate(probabilities), np.concatenate(mass))
