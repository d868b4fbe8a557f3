"""Words written as lists, as pandas saves a column of them: `['not', 'good']`, `[0 1]`, `(1,)`."""

import ast
import json
import re

from .._errors import AutomatonError, brief
from .._types import Word
from .entries import Entry

_ESCAPE = r"""\\(?:[\\'"bfnrt]|x[0-9a-f]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"""
_ITEM = rf"""'(?:[^'\\\n]|{_ESCAPE})++'|"(?:[^"\\\n]|{_ESCAPE})++"|(?:0|-?[1-9][0-9]*+)(?![0-9-])"""
_ITEMS = rf"\s*+(?:(?:{_ITEM})\s*+,?+\s*+)*+"  # NumPy leaves out the commas
_LIST = re.compile(rf"\[{_ITEMS}\]|\(\)|\((?=.*,){_ITEMS}\)")
_LIKE_A_LIST = re.compile(r"""(?s)(?:\w++\()?[\[({](?=.*(?:['"]|, |\.\.\.)).*[\])}]""")


def list_items(text: str) -> Word | None:
    """The symbols of a list of strings or integers; None for any other text."""
    if not _LIST.fullmatch(text.strip()):
        return None
    return tuple(map(_symbol, re.findall(_ITEM, text)))


def read_lists(entries: list[Entry]) -> list[Entry]:
    """The entries with their lists read, if that is how most of them are written."""
    texts = {entry.word for entry in entries if isinstance(entry.word, str) and entry.word.strip()}
    lists = {text: list_items(text) for text in texts}
    unread = {text for text in texts if lists[text] is None}
    alike = sum(_LIKE_A_LIST.fullmatch(text.strip()) is not None for text in unread)
    # `[]` and `()` alone, or `[1]` among other words, belong to a language of brackets.
    punctuated = alike or any(_LIKE_A_LIST.fullmatch(text.strip()) for text in texts - unread)
    mostly = 2 * (len(texts) - len(unread) + alike) > len(texts)
    if not (punctuated and mostly) and (unread or not any(lists.values())):
        return entries
    for line, word, _ in entries:
        if word in unread:
            raise AutomatonError(
                f"The words look like lists, but line {line}, {brief(word)}, is no whole list of "
                "quoted symbols or integers. Write it as ['a', 'b'], or join each word's symbols "
                "with spaces. If brackets are symbols here, put them in the alphabet."
            )
    return [entry._replace(word=lists.get(str(entry.word)) or ()) for entry in entries]


def _symbol(item: str) -> str:
    if "\\" not in item:
        return item[1:-1] if item[0] in "'\"" else item
    # JSON writes a character past U+FFFF as two escapes, which it alone joins again.
    return str(json.loads(json.dumps(ast.literal_eval(item))))
