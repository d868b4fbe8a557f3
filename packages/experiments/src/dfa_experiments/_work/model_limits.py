"""The largest built-in model that a study may ask for, checked without loading torch."""

from collections.abc import Mapping

from dfa_experiments._base.errors import ExperimentError

_MOST_PARAMETERS = 500_000_000
_MOST_LAYERS = 1000
_BYTES_PER_PARAMETER = 20  # itself, its best value, its gradient and AdamW's two moments
_SQUARE_MATRICES = {"lstm": 8, "rnn": 2, "gru": 6}  # in a layer; attention has 4


def check_model_size(name: str, options: Mapping[str, object]) -> None:
    def size(key: str, otherwise: int) -> int:
        value = options.get(key)
        return value if isinstance(value, int) and value > 0 else otherwise

    width, layers = size("width", 64), size("layers", 1)
    matrices = _SQUARE_MATRICES.get(str(options.get("cell", name.partition("-")[0])), 4)
    layer = matrices * width + 2 * size("mlp_width", 0) + size("conv_width", 0)
    positions = size("max_length", 0) if options.get("position") == "learned" else 0
    least = width * (layers * layer + positions)
    if least > _MOST_PARAMETERS or layers > _MOST_LAYERS:
        raise ExperimentError(
            f"The model is too large: {name} with these settings has at least {least:,} "
            f"parameters, and needs {least * _BYTES_PER_PARAMETER / 1e9:,.1f} GB or more to train. "
            f"The limits are {_MOST_PARAMETERS:,} parameters and {_MOST_LAYERS:,} layers. A model "
            "of your own, as model=FILE.py:factory, has no limit."
        )
