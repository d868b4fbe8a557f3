"""Extractions that stand side by side in a table, though each is a run of its own.

They must be scored on the same unasked words, so each run makes all of them. A run's figures thus
never depend on which other runs its folder holds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from dfa_core import Word
from dfa_experiments._api.run import Run
from dfa_experiments._studies.extraction._extraction import ExtractionSettings, Method, Subject
from lstar_extract import Result

S = TypeVar("S", bound=ExtractionSettings)


class Extraction(NamedTuple):
    result: Result
    was_read: Callable[[Word], bool]

    def asked(self, word: Word) -> bool:
        """For a longer word. The result's own were read too, but only to score it."""
        return word not in self.result.held_out.longer_labels and self.was_read(word)


# The runs of one classifier follow each other in one process, so none need repeat an extraction.
_latest: dict[tuple[object, ...], Extraction] = {}


def extract_rivals(
    subject: Subject, rivals: Sequence[tuple[ExtractionSettings, Method]], run: Run
) -> list[Extraction]:
    place = run.seed, run.device, run.folder.parent.resolve()
    keys = [(settings, method, place) for settings, method in rivals]
    for stale in _latest.keys() - set(keys):
        del _latest[stale]
    for key, (settings, method) in zip(keys, rivals, strict=True):
        if key not in _latest:
            with subject.listening() as was_read:
                _latest[key] = Extraction(subject.extract(settings, method, run), was_read)
    return [_latest[key] for key in keys]


def variations(settings: S, name: str, values: Sequence[object]) -> list[S]:
    """The settings first, then with each other value. With a value not listed, they stand alone."""
    own = getattr(settings, name)
    others = [value for value in values if value != own] if own in values else []
    return [settings, *(settings.model_copy(update={name: value}) for value in others)]
