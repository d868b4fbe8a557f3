"""When a tokenizer provably encodes each symbol alike, whatever its neighbours.

A tokenizer normalises the text, cuts it into pieces and encodes each piece by itself. So a word's
tokens are those of its symbols if normalising never looks across a separator, no added token
spans one, and a cut falls at each. Only steps known to have these properties pass.
"""

import json
from collections.abc import Sequence
from typing import Any

_LOCAL_NORMALIZERS = {"BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "StripAccents"}
_CUT_AT_WHITESPACE = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_EVERY_CHARACTER = ({"String": ""}, {"Regex": "."})


def encodes_independently(tokenizer: Any, separator: str, symbols: Sequence[str]) -> bool:
    """Whether a symbol's tokens depend only on the symbol, and on whether it comes first."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        return False
    normalizers = _steps(backend.normalizer, "normalizers")
    cutters = _steps(backend.pre_tokenizer, "pretokenizers")
    if len(cutters) != 1 or any(step["type"] not in _LOCAL_NORMALIZERS for step in normalizers):
        return False
    cutter = cutters[0]
    added = list(backend.get_added_tokens_decoder().values())
    if any(_has_space(token.content) for token in added):
        return False
    if cutter["type"] in _CUT_AT_WHITESPACE:
        return separator in (" ", "\t", "\n")
    if normalizers or not all(token.special for token in added):
        return False
    if cutter["type"] == "ByteLevel":  # its pattern starts a piece at each single space
        return cutter["use_regex"] and separator == " " and not any(map(_has_space, symbols))
    if cutter["type"] != "Split" or cutter["invert"]:
        return False
    if cutter["pattern"] == {"String": separator} and cutter["behavior"] == "Removed":
        texts = [*symbols, *(token.content for token in added)]
        return len(separator) == 1 and not any(separator in text for text in texts)
    letters = set(separator).union(*symbols)
    return (
        cutter["pattern"] in _EVERY_CHARACTER
        and cutter["behavior"] == "Isolated"
        and "\n" not in letters
        and not any(letters.issuperset(token.content) for token in added)
    )


def _has_space(text: str) -> bool:
    return any(map(str.isspace, text))


def _steps(stage: Any, key: str) -> list[dict[str, Any]]:
    if stage is None:
        return []
    try:
        step = json.loads(stage.__getstate__())
    except Exception:  # a step written in Python cannot describe itself, and raises Exception
        return [{"type": "custom"}]
    return list(step[key]) if step["type"] == "Sequence" else [step]
