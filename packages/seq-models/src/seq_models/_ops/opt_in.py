"""The switch for kernels that have never run on a GPU. They run only where it names them."""

import os

from seq_models._base.errors import require_choice

VARIABLE = "SEQ_MODELS_KERNELS"
# A kernel leaves this list once it has passed the GPU check.
KERNELS = ("resident-lstm", "fused-block", "gru", "delta-rule")


def opted_in(kernel: str) -> bool:
    """Whether the environment names this kernel, in a list with commas or as `all`.

    Raises:
        ModelError: if it names an unknown kernel.
    """
    require_choice("opt-in kernel", kernel, KERNELS)
    names = os.environ.get(VARIABLE, "").replace(",", " ").split()
    for name in names:
        require_choice(f"kernel in {VARIABLE}:", name, (*KERNELS, "all"))
    return kernel in names or "all" in names
