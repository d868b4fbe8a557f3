"""Figures of "Unlocking State-Tracking in Linear RNNs" (Grazzi et al. 2025)."""

from dfa_experiments._tasks.tracking import TrackingOptions
from dfa_experiments._work.in_context import InContextSettings

SOURCE = (
    "The question comes from “Unlocking State-Tracking in Linear RNNs Through "
    "Negative Eigenvalues” (Grazzi et al., 2025) and “DeltaProduct” (Siems et al., "
    "2025)."
)

MEDIANS = (
    "Its medians, for parity and arithmetic, are 0.999 and 0.826 for DeltaNet with negative "
    "eigenvalues, 0.010 and 0.214 without, and 0.003 and 0.018 for the transformer."
)

_TASKS = ("parity", "arithmetic-5")
_SCALED_ACCURACY = {  # the best of 3 runs (Table 3), by model and `negative`
    ("transformer-52k", False): (0.022, 0.031),
    ("deltanet", False): (0.017, 0.314),
    ("deltanet", True): (1.0, 0.971),
}


def paper_scaled_accuracy(settings: InContextSettings) -> float | None:
    """For the same kind of model, trained up to length 40 and tested from 40 to 256."""
    task = TrackingOptions.model_validate(settings.task_options)
    row = _SCALED_ACCURACY.get((settings.model, bool(settings.model_options.get("negative"))))
    lengths = task.length, task.test_length, task.test_from in (None, 40)
    if row is None or settings.task not in _TASKS or lengths != (40, 256, True):
        return None
    return row[_TASKS.index(settings.task)]
