"""Rates, counts and words as text."""

from collections.abc import Sequence

from .fidelity import Fidelity

NOT_MEASURED = "could not be measured"


def percent(rate: float) -> str:
    """A rate to two decimals, which never rounds a miss up to 100%."""
    return "100%" if rate == 1 else f"{min(rate, 0.9999):.2%}"


def rate_text(fidelity: Fidelity) -> str:
    """The rate, or the reason that there is none."""
    return percent(fidelity.rate) if fidelity.count else NOT_MEASURED


def distance_text(distance: float) -> str:
    """A distance or a divergence, to four decimals."""
    return f"{distance:.4f}"


def share(traffic: float) -> str:
    """A share in whole percent, which never rounds to none or all."""
    if 0 < traffic < 0.01:
        return "<1%"
    return ">99%" if 0.99 < traffic < 1 else f"{traffic:.0%}"


def counted(count: int, noun: str) -> str:
    """Such as "1 state" or "1,024 states"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spell(word: Sequence[str], alphabet: Sequence[str]) -> str:
    """A word as unambiguous text. A symbol that could be misread is quoted."""
    if not word:
        return "ε (the empty word)"
    joint = "" if all(len(s) == 1 and _plain(s) for s in alphabet) else " "
    return joint.join(symbol if _plain(symbol) else repr(symbol) for symbol in word)


def _plain(symbol: str) -> bool:
    return symbol.isprintable() and " " not in symbol and symbol[0] not in "'\"" and symbol != "ε"


def shown(text: object) -> str:
    """A user's text with the control characters that a terminal would obey written out."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))
