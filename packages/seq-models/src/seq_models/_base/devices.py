"""The device and the precision that a caller names."""

import torch

from seq_models._base.errors import ModelError, require_choice

# Older cards emulate bf16, which is slower than float32.
_FIRST_WITH_BF16 = (8, 0)


def named_device(name: str | torch.device) -> torch.device:
    """A CPU or a GPU, which this machine need not have."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"Unknown device {name!r}. Use 'cpu', 'cuda' or 'cuda:N'.") from error
    require_choice("device", device.type, ("cpu", "cuda"))
    return device


def checked_device(name: str | torch.device) -> torch.device:
    """A device that this machine has."""
    device = named_device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        count = torch.cuda.device_count()
        raise ModelError(f"There is no device {name}: torch sees {count} GPUs. Use 'cpu'.")
    return device


def resolve_precision(precision: str, device: str | torch.device) -> str:
    """What a training runs in: "auto" is "bf16" on a GPU that has it natively, else "float32".

    Raises:
        ModelError: for an unknown precision, a missing device, or "bf16" on the CPU.
    """
    require_choice("precision", precision, ("float32", "bf16", "auto"))
    target = checked_device(device)
    if target.type == "cpu" and precision == "bf16":
        raise ModelError("precision='bf16' needs CUDA. On the CPU, use 'float32' or 'auto'.")
    if precision != "auto":
        return precision
    native = target.type == "cuda" and torch.cuda.get_device_capability(target) >= _FIRST_WITH_BF16
    return "bf16" if native else "float32"
