"""The `KEY=VALUE` arguments: `lr=1e-3,2e-3` sweeps, `language=a{2,3}` is one value."""

import re
from collections.abc import Iterable

from dfa_experiments._base.errors import ExperimentError
from dfa_experiments._base.user_code import is_reference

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


def models_apart(sweeps: Sweeps) -> list[Sweeps]:
    """If any model has options of its own, as `deltanet(negative=true)`, the sweeps for each."""
    own = [_model_and_options(model) for model in sweeps.get("model", [])]
    plain = all(
        found == {"model": [m]} for found, m in zip(own, sweeps.get("model", []), strict=True)
    )
    return [sweeps] if plain else [sweeps | found for found in own]


def _model_and_options(model: object) -> Sweeps:
    if not isinstance(model, str) or "(" not in model or is_reference(model):
        return {"model": [model]}
    if match := re.fullmatch(r"(.+?)\s*\(\s*(\w+\s*=.*|)\)", model):
        found: Sweeps = {"model": [match[1]]}
        for option in split_values(match[2], "model", after="=") if match[2] else ():
            key, equals, text = (part.strip() for part in option.partition("="))
            if not (equals and key.isidentifier()) or f"model.{key}" in found:
                break
            found[f"model.{key}"] = [_value(text, f"model.{key}")]
        else:
            return found
    raise ExperimentError(
        f"Cannot read the model {model!r}. Give each of its options once, with one value, as in "
        "deltanet(negative=true,layers=1)."
    )


def split_values(text: str, key: str, after: str = ",") -> list[str]:
    """Splits at commas outside brackets and quotes. A quoted value stays a plain string."""
    parts, start, quote, escaped, opened = [], 0, "", False, list[str]()
    for at, char in enumerate(text):
        if escaped:
            escaped = False
        elif char == "\\":
            escaped = True
        elif quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and text[:at].rstrip()[-1:] in ("", ",", "[", after):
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
