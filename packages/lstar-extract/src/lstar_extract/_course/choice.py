"""The frontier of size against errors, and the choice from it, for any kind of automaton."""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar


class Judged(Protocol):
    """An automaton with its record on the validation words."""

    @property
    def size(self) -> int: ...

    @property
    def errors(self) -> tuple[float, ...]:
        """Lower is better. Later items break ties."""


Entry = TypeVar("Entry", bound=Judged)


class Choice(Generic[Entry]):
    """A subclass fills in the entries, and says when a larger one really beats a smaller one.

    `_exact` passed every check on the model. Entries below `_least` states only fill the frontier.
    """

    _entries: list[Entry]
    _exact: Entry | None = None
    _least = 0

    def within(self, max_states: float) -> list[Entry]:
        """Return the frontier within a cap, smallest and so worst first."""
        exact, kept = self._exact, [entry for entry in self._entries if entry.size <= max_states]
        if exact is None or exact.size > max_states:
            return kept
        return [*(entry for entry in kept if entry.size < exact.size), exact]

    def chosen(self, max_states: float) -> Entry:
        """Return the exact entry if it fits, else the smallest that no other really beats."""
        entries = self.within(max_states)
        entries = [entry for entry in entries if entry.size >= self._least] or entries
        if entries[-1] is self._exact:
            return entries[-1]
        return next(
            small
            for place, small in enumerate(entries)
            if not any(self._beats(large, small) for large in entries[place + 1 :])
        )

    def _beats(self, large: Entry, small: Entry) -> bool:
        raise NotImplementedError


def undominated(entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries that have fewer errors than every smaller one, smallest first."""
    kept: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.size, entry.errors)):
        if not kept or entry.errors < kept[-1].errors:
            kept.append(entry)
    return kept
