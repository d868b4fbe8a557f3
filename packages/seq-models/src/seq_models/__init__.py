"""Small sequence models, and a trainer that advances many runs in one step."""

from seq_models._base.data import SequenceData, check_data
from seq_models._base.devices import resolve_precision
from seq_models._base.errors import ModelError
from seq_models._base.seeding import seeded
from seq_models._base.stopwatch import Stopwatch
from seq_models._files.model_files import load_model, save_model
from seq_models._files.tensor_files import is_damaged
from seq_models._inference.causality import check_causal
from seq_models._inference.evaluation import Evaluation, evaluate, evaluate_many
from seq_models._models.cache import Cache
from seq_models._models.config import (
    MIXER_NAMES,
    DecoderConfig,
    LinearRecurrentConfig,
    RecurrentConfig,
    TransformerConfig,
)
from seq_models._models.decoder import Decoder, LinearRecurrent, Transformer
from seq_models._models.modules import TokenModel
from seq_models._models.presets import MODEL_NAMES, build_model
from seq_models._models.recurrent import Recurrent
from seq_models._ops.streams import own_stream
from seq_models._training.checkpoints import load_snapshots
from seq_models._training.curriculum import Run, Stage
from seq_models._training.estimate import Estimate, estimate_training
from seq_models._training.grouping import runs_to_fill
from seq_models._training.state import History, Progress, RunResult
from seq_models._training.trainer import train

__all__ = [
    "MIXER_NAMES",
    "MODEL_NAMES",
    "Cache",
    "Decoder",
    "DecoderConfig",
    "Estimate",
    "Evaluation",
    "History",
    "LinearRecurrent",
    "LinearRecurrentConfig",
    "ModelError",
    "Progress",
    "Recurrent",
    "RecurrentConfig",
    "Run",
    "RunResult",
    "SequenceData",
    "Stage",
    "Stopwatch",
    "TokenModel",
    "Transformer",
    "TransformerConfig",
    "build_model",
    "check_causal",
    "check_data",
    "estimate_training",
    "evaluate",
    "evaluate_many",
    "is_damaged",
    "load_model",
    "load_snapshots",
    "own_stream",
    "resolve_precision",
    "runs_to_fill",
    "save_model",
    "seeded",
    "train",
]
