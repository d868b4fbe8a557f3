"""Headers, columns and counts: a table is read rightly or refused, and never guessed at."""

import pytest

from dfa_core import AutomatonError, load_words

BARE = [tuple(word) for word in ("baab", "ba", "aba", "aa")]
ROWS = "baab,1\nba,0\naba,1\naa,0\n"
LABELS = [True, False, True, False]


@pytest.fixture
def read(tmp_path):
    def read(text, name="words.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return load_words(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("alphabet", [None, "ab"])
@pytest.mark.parametrize("header", ["seq,y", "Wort,Klasse", "x,is_member", "0,1", "слово,метка"])
def test_any_header_is_told_from_the_words(read, header, alphabet):
    assert read(f"{header}\n{ROWS}", alphabet=alphabet) == (BARE, LABELS)


def test_the_alphabet_tells_a_header_above_named_classes(read):
    rows, words = "abba,pos\nab,neg\nbab,neg\n", [tuple("abba"), tuple("ab"), tuple("bab")]
    expected = words, ["pos", "neg", "neg"]
    assert read("x,y\n" + rows, alphabet="ab") == read("x,y\n" + rows, header=True) == expected
    assert read(rows) == read(rows, alphabet="ab") == expected


@pytest.mark.parametrize("top", ["word\n", "Results\nword\n", "My words, second try\n\nWORD\n"])
@pytest.mark.parametrize("name", ["words.csv", "words.txt"])
def test_a_single_column_may_have_titles_and_a_header(read, top, name):
    assert read(top + "baab\nba\naba\naa\n", name) == (BARE, None)


def test_a_lone_name_is_a_header_by_the_alphabet_or_by_the_callers_word(read):
    text = "tokens\nbaab\nba\naba\naa\n"
    assert read(text, alphabet="ab") == read(text, header=True) == (BARE, None)
    assert read(text, header=False)[0] == [tuple("tokens"), *BARE]
    with pytest.raises(AutomatonError, match="may be a header or a word"):
        read(text)


def test_a_first_row_of_digits_that_may_be_a_word_is_refused(read):
    text = "0,1\n0110,1\n01,0\n11,0\n"
    with pytest.raises(AutomatonError, match="--no-header"):
        read(text)
    assert len(read(text, header=True)[0]) == 3
    assert len(read(text, header=False)[0]) == 4


def test_the_index_of_a_pandas_series_is_not_data(read):
    assert read(",0\n0,baab\n1,ba\n2,aba\n3,aa\n") == (BARE, None)


@pytest.mark.parametrize("header", ["", "word,frequency\n", "word,hits\n"])
def test_counts_beside_the_words_never_become_labels(read, header):
    text = header + "baab,120\nba,37\naba,9\naa,4\n"
    try:
        assert read(text) == (BARE, None)
    except AutomatonError as error:
        assert "label_column" in str(error)
    assert read(text, label_column=False) == (BARE, None)
    assert read(text, label_column=2) == (BARE, [120, 37, 9, 4])


def test_columns_are_chosen_by_name_or_number(read):
    text = "gold,left,guess,right\n1,baab,0,x\n0,ba,0,x\n1,aba,1,x\n0,aa,1,x\n"
    assert read(text, word_column="left", label_column="GOLD") == (BARE, LABELS)
    assert read(text, word_column=2, label_column=1, header=True) == (BARE, LABELS)
    for options, message in (
        ({}, "word_column"),
        ({"word_column": "middle"}, "No columns are named 'middle'"),
        ({"word_column": 7, "header": True}, "no column 7"),
        ({"word_column": 0}, "no column"),
    ):
        with pytest.raises(AutomatonError, match=message):
            read(text, **options)


def test_python_lists_in_cells_are_words(read):
    text = "word,label\n\"['so', 'dull']\",0\n[],1\n['fine'],1\n"
    assert read(text) == ([("so", "dull"), (), ("fine",)], [False, True, True])


@pytest.mark.parametrize("cell", ["101.0", "#NAME?", "#VALUE!", "1.01E+11", "nan", "01-Jan"])
def test_a_word_that_a_spreadsheet_changed_is_refused(read, cell):
    with pytest.raises(AutomatonError, match="damaged on saving"):
        read(f"word,label\n{cell},1\n10,0\n11,1\n")


def test_a_stray_nul_is_refused(read):
    with pytest.raises(AutomatonError, match="binary file"):
        read("word,label\n0101\0,1\n11,0\n")


def test_pautomac_counts_and_lengths_are_no_symbols(read):
    words = [("1", "0", "3"), ("2",), ()]
    assert read("3 4\n3 1 0 3\n1 2\n0\n", "1.pautomac.train") == (words, None)
    with pytest.raises(AutomatonError, match="promises 4 words, but 3 follow"):
        read("4 4\n3 1 0 3\n1 2\n0\n", "1.pautomac.train")
