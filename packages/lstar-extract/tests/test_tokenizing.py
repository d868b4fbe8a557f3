import pytest
from tokenizers import Regex, pre_tokenizers

from adapter_models import SYMBOLS, trained_bpe, transformer, wordpiece, words_up_to
from lstar_extract import ExtractionError, HuggingFaceClassifier
from lstar_extract._adapters.tokenizing import TextEncoding


def _with_phrase():
    tokenizer = wordpiece()
    tokenizer.add_tokens(["not not good"])
    return tokenizer


def _bytes(**options):
    return trained_bpe(pre_tokenizers.ByteLevel(add_prefix_space=False, **options))


CASES = {
    "wordpiece": (wordpiece, " ", SYMBOLS, True),
    "wordpiece unspaced": (wordpiece, "", "01", False),
    "added phrase": (_with_phrase, " ", SYMBOLS, False),
    "bytes": (_bytes, " ", SYMBOLS, True),
    "bytes unspaced": (_bytes, "", SYMBOLS, False),
    "merges across spaces": (lambda: _bytes(use_regex=False), " ", SYMBOLS, False),
    "bars": (lambda: trained_bpe(pre_tokenizers.Split("|", "removed")), "|", SYMBOLS, True),
    "metaspace": (lambda: trained_bpe(pre_tokenizers.Metaspace()), " ", SYMBOLS, False),
    "letters": (lambda: trained_bpe(pre_tokenizers.Split(Regex("."), "isolated")), "", "gob", True),
}


@pytest.mark.parametrize(("build", "separator", "alphabet", "by_table"), CASES.values(), ids=CASES)
def test_every_word_gets_the_tokenizers_own_ids(build, separator, alphabet, by_table, monkeypatch):
    tokenizer, words = build(), words_up_to(4, alphabet)
    expected = tokenizer([separator.join(word) for word in words])["input_ids"]
    encoding = TextEncoding(tokenizer, separator, "{}")
    fixed, each = encoding.measure(alphabet)
    if by_table:
        monkeypatch.setattr(encoding, "tokenize", None)
    assert encoding(words) == expected
    assert all(len(e) <= fixed + each * len(w) for w, e in zip(words, expected, strict=True) if w)


def test_a_template_surrounds_the_word():
    adapter = HuggingFaceClassifier(transformer(), wordpiece(), template="but {}.")
    assert "[CLS] but not bad ##ly . [SEP]" in adapter.describe(("not", "badly"))
    assert len(adapter([("badly",) * adapter.longest_word(SYMBOLS)])) == 1


@pytest.mark.parametrize(
    ("alphabet", "message"),
    [
        (["good", "ugly"], r"'ugly' tokenises to the unknown token"),
        (["good", " "], r"' ' tokenises to nothing"),
        (["good", "\u200b"], r"tokenises to nothing"),
        (["good", "[SEP]"], r"'\[SEP\]' tokenises to the special token"),
        (["good", "[UNK]"], r"'\[UNK\]' tokenises to the special token"),
        (["Good", "good"], r"'Good' and 'good' encode to identical tokens"),
    ],
)
def test_symbols_that_the_model_would_misread_are_refused(alphabet, message):
    adapter = HuggingFaceClassifier(transformer(), wordpiece())
    with pytest.raises(ExtractionError, match=message):
        adapter.longest_word(alphabet)
    with pytest.raises(ExtractionError, match=message):
        adapter([alphabet])


def test_a_separator_that_makes_known_symbols_unknown_is_refused():
    adapter = HuggingFaceClassifier(transformer(), wordpiece(), separator="")
    with pytest.raises(ExtractionError, match="Check the separator"):
        adapter.longest_word(["good", "bad"])


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda word: [4 for s in word if s == "a"], "'b' encodes to no tokens"),
        (lambda word: [4 for _ in word], "identical tokens"),
        (lambda word: {"input_ids": [4]}, "list of integer token ids"),
    ],
)
def test_a_given_encoding_is_checked_too(encode, message):
    with pytest.raises(ExtractionError, match=message):
        HuggingFaceClassifier(transformer(), encode=encode).longest_word("ab")
