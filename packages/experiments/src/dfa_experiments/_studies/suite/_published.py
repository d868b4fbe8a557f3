"""Published accuracies on the suite, in percent. One that could not be confirmed is left out."""

from dfa_experiments._tasks.registry import option_defaults
from dfa_experiments._work.in_context import InContextSettings

PROTOCOLS = (
    "A paper's figure is for a model of the same kind and for the same lengths, but not for the "
    "same size or budget. With tests up to length 500 it is from Delétang et al. (2023), quoted at "
    "second hand: the best of 10 seeds and 3 rates after a million steps, with a transformer that "
    "is not causal. Compare it with our best seed, which is the best at the one rate that "
    "validation chose. With tests up to 256 it is from the paper on PD-SSM, for 2 layers of 128. "
    "For flip-flop it is PaTH's, quoted at second hand, for one layer of rotary attention."
)

_DELETANG_MODELS = ("rnn", "transformer", "lstm")
_DELETANG = {
    "final-parity": (100, 52.0, 100),
    "final-arithmetic": (100, 24.2, 100),
    "cycle-navigation": (100, 61.9, 100),
    "stack-manipulation": (56.0, 57.5, 59.1),
    "reverse": (62.0, 62.3, 60.9),
    "duplicate": (50.3, 52.8, 57.6),
    "odds-first": (51.0, 52.8, 55.6),
}
_PD_SSM_MODELS = ("lstm", "transformer", "gated negative deltaproduct")
_PD_SSM = {
    "cycle-navigation": (100, 24.4, 61.4),
    "even-pairs": (100, 90.4, 99.6),
    "final-arithmetic": (99.9, 23.6, 58.0),
    "final-parity": (100, 52.2, 98.8),
}
_BY_TEST_LENGTH = {500: (_DELETANG_MODELS, _DELETANG), 256: (_PD_SSM_MODELS, _PD_SSM)}
_FLIP_FLOP_ERRORS = {"accuracy": 6.9, "accuracy (sparse)": 40.3, "accuracy (dense)": 0.01}


def published(settings: InContextSettings) -> dict[str, float]:
    """As shares, by the metric's name. There are none for other lengths than a paper's."""
    task, model = (option_defaults(settings.task) or {}) | settings.task_options, _kind(settings)
    rotary = model == "transformer" and settings.model_options.get("position", "rope") == "rope"
    if settings.task == "flip-flop" and rotary and task == option_defaults("flip-flop"):
        return {metric: 1 - error / 100 for metric, error in _FLIP_FLOP_ERRORS.items()}
    for longest, (models, figures) in _BY_TEST_LENGTH.items():
        if settings.task in figures and model in models:
            lengths = task["length"], task["test_length"], task["test_from"] in (None, 40, 41)
            if lengths == (40, longest, True):
                return {"accuracy": figures[settings.task][models.index(model)] / 100}
    return {}


def _kind(settings: InContextSettings) -> str:
    options = settings.model_options
    if settings.model == "deltaproduct" and options.get("gate") and options.get("negative"):
        return _PD_SSM_MODELS[-1]
    is_plain = ":" not in settings.model and not options.keys() & {"cell", "ngram_heads"}
    return settings.model.partition("-")[0] if is_plain else ""
