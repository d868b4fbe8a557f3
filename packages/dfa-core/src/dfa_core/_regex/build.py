"""From a regex to a DFA: Thompson's construction, then the subset construction."""

import re
import string
from collections.abc import Iterator

from .._algorithms.closures import Acceptor
from .._algorithms.subsets import Network, Symbols
from .._errors import AutomatonError, brief
from .._limits import REGEX_SIZE
from .._types import Word
from .parse import ESCAPE, Atom, Choice, Node, Repeat, compile_quietly, parse, unescape

NOTHING = r"[^\s\S]"
_CATEGORIES = {
    "d": string.digits,
    "s": string.whitespace,
    "w": string.ascii_letters + string.digits + "_",
}


def regex_acceptor(pattern: str, alphabet: Word | None) -> tuple[Word, Acceptor]:
    tree, flags = parse(pattern)
    REGEX_SIZE.check(_size(tree), "The regex")
    builder = _Builder(
        pattern, flags, _named_symbols(tree, flags) if alphabet is None else alphabet
    )
    if alphabet is None:
        for atom in _atoms(tree):
            if atom.source != NOTHING and not builder.symbols(atom):
                raise AutomatonError(
                    f"In the regex {brief(pattern)}, {atom.source} matches none of the symbols "
                    "that the regex names. Pass the alphabet."
                )
    final = builder.network.add_states()
    start = builder.build(tree, final)
    return builder.alphabet, Acceptor(*builder.network.determinize([start], [final]))


class _Builder:
    def __init__(self, pattern: str, flags: str, alphabet: Word) -> None:
        self.pattern, self.flags, self.alphabet = pattern, flags, alphabet
        self.network = Network(len(alphabet))
        self._long = {symbol: (i,) for i, symbol in enumerate(alphabet) if len(symbol) > 1}
        self._matches: dict[str, Symbols] = {}

    def build(self, node: Node, after: int) -> int:
        """A state from which `node` leads to `after`. Building backwards saves empty moves."""
        if isinstance(node, Repeat):
            return self._repeat(node, after)
        if isinstance(node, Atom):
            return self._move(self.symbols(node), after)
        entries, singles = [], set[int]()
        for option in node.options:
            if spelled := self._spelled(option):
                singles.update(spelled)
            elif len(option) == 1 and isinstance(option[0], Atom):
                singles.update(self.symbols(option[0]))
            else:
                entries.append(after)
                for part in reversed(option):
                    entries[-1] = self.build(part, entries[-1])
        if len(entries) == 1 and not singles:
            return entries[0]
        entry = self._move(tuple(sorted(singles)), after)
        self.network.empty_moves[entry] += entries
        return entry

    def symbols(self, atom: Atom) -> Symbols:
        if atom.source not in self._matches:
            matches = compile_quietly(self.flags + atom.source).fullmatch
            # A symbol of several characters is in no positive set, and so in every negative one.
            wild = atom.source != NOTHING and atom.source.startswith(
                (".", "[^", r"\D", r"\S", r"\W")
            )
            found = tuple(
                i for i, s in enumerate(self.alphabet) if (wild if len(s) > 1 else matches(s))
            )
            if atom.literal and not found:
                advice = "Write a symbol of several characters as a group, such as (good)."
                raise AutomatonError(
                    f"The regex {brief(self.pattern)} names {atom.literal!r}, which is not in the "
                    f"alphabet {brief(self.alphabet)}. "
                    + (advice if self._long else "Correct the regex or the alphabet.")
                )
            self._matches[atom.source] = found
        return self._matches[atom.source]

    def _spelled(self, option: list[Node]) -> Symbols | None:
        """The symbol of several characters that a whole alternative spells, if any."""
        letters = [part.literal for part in option if isinstance(part, Atom) and part.literal]
        return self._long.get("".join(letters)) if len(letters) == len(option) else None

    def _move(self, symbols: Symbols, after: int) -> int:
        entry = self.network.add_states()
        self.network.moves[entry].append((symbols, after))
        return entry

    def _repeat(self, node: Repeat, after: int) -> int:
        entry, copies, empty_moves = after, node.low, self.network.empty_moves
        if node.high is None:
            loop = self.network.add_states()
            body = self.build(node.body, loop)
            empty_moves[loop] += body, after
            entry, copies = (body, copies - 1) if copies else (loop, 0)
        else:
            for _ in range(node.high - node.low):
                body, entry = self.build(node.body, entry), self.network.add_states()
                empty_moves[entry] += body, after
        for _ in range(copies):
            entry = self.build(node.body, entry)
        return entry


def _size(node: Node) -> int:
    if isinstance(node, Repeat):
        return 1 + _size(node.body) * max(node.low, node.high or 1)
    if isinstance(node, Choice):
        return sum(sum(map(_size, option)) or 1 for option in node.options)
    return 1


def _atoms(tree: Node) -> Iterator[Atom]:
    pending = [tree]
    for node in pending:
        if isinstance(node, Atom):
            yield node
        elif isinstance(node, Repeat):
            pending.append(node.body)
        else:
            pending.extend(part for option in node.options for part in option)


def _named_symbols(tree: Node, flags: str) -> Word:
    """The characters that a regex names; `\\d`, `\\s` and `\\w` name their ASCII members."""
    named: set[str] = set()
    for atom in set(_atoms(tree)):
        if atom.literal:
            named.add(atom.literal)
        elif atom.source not in (".", NOTHING):
            inside = atom.source[1:-1].removeprefix("^") if atom.source[0] == "[" else atom.source
            for low, high in re.findall(rf"(?s)({ESCAPE}|.)(?:-({ESCAPE}|.))?", inside):
                if low[1:].lower() in _CATEGORIES:
                    named.update(_CATEGORIES[low[1].lower()])
                else:
                    named.update(
                        map(chr, range(ord(unescape(low)), ord(unescape(high or low)) + 1))
                    )
    if "i" in flags:
        named.update([other for symbol in named if len(other := symbol.swapcase()) == 1])
    return tuple(sorted(named))
