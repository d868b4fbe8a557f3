"""Data sets for sequence models: trajectories, RegBench, state tracking and formal languages."""

from icl_data._errors import DataError
from icl_data._files import load, save
from icl_data._formal.catalogue import FORMAL_TASKS, formal_task
from icl_data._formal.dataset import FormalSet
from icl_data._formal.labelled import labelled_words
from icl_data._formal.membership import MEMORY_LANGUAGES, MemoryLanguage, memory_language
from icl_data._formal.task import FormalTask
from icl_data._ngrams import ngram_predictions, ngram_probabilities
from icl_data._regbench.dataset import RegBenchSet, RegBenchSplits
from icl_data._regbench.generate import make_regbench
from icl_data._tracking.dataset import TrackingSet, tracking_words
from icl_data._tracking.machines import tracking_machine
from icl_data._trajectories.dataset import TrajectorySet, TrajectorySplits
from icl_data._trajectories.generate import make_trajectories
from icl_data._trajectories.posterior import posterior_probabilities
from icl_data._trajectories.task import TrajectoryTask
from icl_data._trajectories.vocabulary import Vocabulary
from icl_data._words.balance import balanced_words
from icl_data._words.dataset import WordSet, WordSplits
from icl_data._words.languages import PAPER_LANGUAGES, language
from icl_data._words.split import make_words

__all__ = [
    "FORMAL_TASKS",
    "MEMORY_LANGUAGES",
    "PAPER_LANGUAGES",
    "DataError",
    "FormalSet",
    "FormalTask",
    "MemoryLanguage",
    "RegBenchSet",
    "RegBenchSplits",
    "TrackingSet",
    "TrajectorySet",
    "TrajectorySplits",
    "TrajectoryTask",
    "Vocabulary",
    "WordSet",
    "WordSplits",
    "balanced_words",
    "formal_task",
    "labelled_words",
    "language",
    "load",
    "make_regbench",
    "make_trajectories",
    "make_words",
    "memory_language",
    "ngram_predictions",
    "ngram_probabilities",
    "posterior_probabilities",
    "save",
    "tracking_machine",
    "tracking_words",
]
