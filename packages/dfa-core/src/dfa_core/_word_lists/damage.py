"""Words that a spreadsheet or a data frame took for numbers, dates, formulas or missing values."""

import re

from .._errors import AutomatonError, brief
from .entries import Entry
from .symbols import Spelling

_SURELY = re.compile(
    r"(?P<rounded>-?[0-9](?:[.,][0-9]+)?E\+[0-9]{2,}|-?[0-9]\.[0-9]+e\+[0-9]{2,})"
    r"|#(?:[A-ZÀ-Ý¿¡]{3,}[!?]|DIV/0!|N/A)|Err:5[0-9]{2}"
)
_PERHAPS = re.compile(
    r"(?P<number>-?(?:0|[1-9][0-9]*)[.,]0+|[0-9]e\+[0-9]{2,})|[0-9]{1,3}(?:,[0-9]{3})+"
    r"|nan|NaN|NA|<NA>|NULL|None|inf|TRUE|FALSE|#{5,}"
    r"|[0-9]{1,2}[-. ]+[A-Z][a-z]{2}(?:-[0-9]{2,4})?|[A-Z][a-z]{2}-[0-9]{2}"
    r"|(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{1,2}[/.][0-9]{1,2}[/.][0-9]{4})(?:[ T][0-9:]{4,8})?"
)
_FEW_CHARACTERS = 12  # among words of more, `nan` or `None` is likely to be one of them


def refuse_damaged(entries: list[Entry], spelling: Spelling) -> None:
    texts = {entry.word.strip() for entry in entries if isinstance(entry.word, str)} - {""}
    sure = {text: match for text in texts if (match := _SURELY.fullmatch(text))}
    suspects = {text: match for text in texts if (match := _PERHAPS.fullmatch(text))}
    if spelling.alphabet is not None:
        damaged = {text for text in suspects if not spelling.spells(text)}
    elif sound := texts - suspects.keys():
        usual = set("".join(sound))
        telling = len(sound) > 1 and len(usual) <= _FEW_CHARACTERS and not spelling.separator
        damaged = {text for text in suspects if telling and not usual.issuperset(text)}
    else:
        damaged = {text for text, match in suspects.items() if match["number"]}
    for line, word, _ in entries if sure or damaged else ():
        if (text := str(word).strip()) in sure or text in damaged:
            rounded = text in sure and sure[text]["rounded"]
            harm = "rounded it as a number" if rounded else "put that in its place"
            raise AutomatonError(
                f"Line {line} has the word {brief(text)}: a spreadsheet has {harm}, or a data "
                "frame has. The words were damaged on saving. Keep the column as text (dtype=str "
                "and keep_default_na=False in pandas), and export it again from the original."
                + " If it is a real word, give an alphabet that holds it."
                * (text not in sure)
            )
