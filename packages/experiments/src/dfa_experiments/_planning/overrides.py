"""The `KEY=VALUE` arguments: `lr=1e-3,2e-3` sweeps, `language=a{2,3}` is one value."""

from collections.abc import Iterable

from dfa_experiments._base.errors import ExperimentError

Sweeps = dict[str, list[object]]
"""The values that each setting takes."""


_CLOSING = {"(": ")", "[": "]", "{": "}"}


class Typed(str):
    """A value as typed on the command line. Its setting's type decides what it means."""


def parse_overrides(arguments: Iterable[str]) -> Sweeps:
    sweeps: Sweeps = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        key = key.strip()
        if not equals or not key:
            raise ExperimentError(
                f"Cannot read {argument!r}. Write KEY=VALUE, or KEY=A,B to sweep, without spaces."
            )
        if key in sweeps:
            raise ExperimentError(f"{key} is given twice. To sweep it, write {key}=A,B.")
        sweeps[key] = list(split_values(text, key))
    return sweeps


def split_values(text: str, key: str) -> list[str]:
    """Splits at commas outside brackets and quotes. A quoted value stays a plain string."""
    parts, start, quote, escaped, opened = [], 0, "", False, list[str]()
    for at, char in enumerate(text):
        if escaped:
            escaped = False
        elif char == "\\":
            escaped = True
        elif quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and text[:at].rstrip()[-1:] in ("", ",", "["):
            quote = char
        elif char in _CLOSING:
            opened.append(_CLOSING[char])
        elif char in opened:
            while opened.pop() != char:  # what a regex's class holds, as in [(], is never closed
                pass
        elif char == "," and not opened:
            parts.append(text[start:at])
            start = at + 1
    if quote:
        raise ExperimentError(f"The value of {key} opens a quote that it never closes: {text}")
    return [_value(part.strip(), key) for part in (*parts, text[start:])]


def _value(part: str, key: str) -> str:
    if not part:
        raise ExperimentError(f"{key} has an empty value. For an empty text, write {key}=\"''\".")
    if len(part) > 1 and part[0] == part[-1] and part[0] in "'\"":
        return part[1:-1]
    return Typed(part)
