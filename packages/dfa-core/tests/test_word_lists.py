import pytest

from dfa_core import AutomatonError, load_words

WORDS, LABELS = [tuple("007"), (), tuple("10")], [True, False, True]
SAME = {
    "plain.csv": "word,label\n007,1\n,0\n10,1\n",
    "headerless.csv": "007,yes\n,no\n10,yes",
    "semicolons.csv": "Word;LABEL\n007;TRUE\n;False\n10;true\n",
    "title.csv": "My words, second try\n\nword,label\n007,Yes\n\n,NO\n,\n10,yes\n\n",
    "padded-title.csv": "Words;;\n;;\nword;label;\n007;1;\n;0;\n10;1;\n",
    "hint.csv": "sep=|\n007|1\n|0\n10|1\n",
    "columns.csv": ",Label,notes,Word\n0,1.0,x,007\n1,0.0,,\n2,1.0,y,10\n",
    "other-name.csv": "Results\nword,is_member\n007,1\n,0\n10,1\n",
    "quoted.csv": 'word, label\n"=""007""", "1"\n"", 0\n 10 , 1\n',
    "signs.csv": "word,label\n007,+\n,-\n10,+\n",
    "numbers.csv": "word;label\n007;1E+00\n;0,0\n10;\uff11\n",
    "joined.csv": "word,label\n007,1\nword,label\n,0\n10,1\n",
    "joined-other.csv": "seq,y\n007,1\nseq,y\n,0\n10,1\n",
    "tabs.TSV": "word\tlabel\n007\t1\n\t0\n10\t1\n",
    "tabs.txt": "007\tTRUE\n\tFALSE\n10\tTRUE\n",
    "commas.txt": "007,1\n,0\n10,1\n",
    "colons.txt": "007:True\n:False\n10: true\n",
    "colon-header.txt": "Sample: one\nWord:Label\n007:1\nε:0\n10:1\n",
    "spaced.csv": "word,label\n0 0 7,1\n,0\n1 0,1\n",
    "abbadingo.txt": "3 8\n1 3 0 0 7\n0 0\n1 2 1 0 \n",
    "lines.jsonl": '{"word": "007", "label": true}\n{"Word": [], "Label": "no"}\n'
    '{"word": [1, 0], "label": 1}',
}


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_words(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-le", "\r")],
)
def test_every_form_gives_the_same_words_and_labels(read, name, encoding, newline):
    for alphabet in None, "017":
        words, labels = read(name, SAME[name].replace("\n", newline), encoding, alphabet=alphabet)
        assert (words, repr(labels)) == (WORDS, repr(LABELS))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "007\nε\n\n10\n"),
        ("a.txt", '"007"\n""\n"10"\n'),
        ("a.csv", 'word\n007\n""\n10\n'),
        ("a.csv", 'Words\n\nword\n007\n""\n10\n'),
        ("a.csv", "id,word\n1,007\n2,\n3,10\n"),
        ("a.jsonl", '"007"\n[]\n{"word": "10"}'),
        ("a.txt", "3 8\n-1 3 0 0 7\n-1 0\n-1 2 1 0"),
    ],
)
def test_a_bare_list_has_no_labels(read, name, text):
    assert read(name, text) == (WORDS, None)


@pytest.mark.parametrize(
    ("text", "options", "word"),
    [
        ("not good", {"separator": " "}, ("not", "good")),
        ("not good", {"alphabet": ["good", "not"]}, ("not", "good")),
        ("notgood", {"alphabet": ["good", "not"]}, ("not", "good")),
        ("New York is", {"alphabet": ["New York", "is"]}, ("New York", "is")),
        ("a b ", {"alphabet": "ab "}, ("a", " ", "b", " ")),
        ("a b", {"separator": ""}, ("a", " ", "b")),
        ("0,1", {"separator": ","}, ("0", "1")),
        ("a:b", {"alphabet": "ab:"}, ("a", ":", "b")),
        ("ε", {"alphabet": "ε"}, ("ε",)),
        ("e\u0301", {}, ("é",)),
        ("e\u0301", {"alphabet": "e\u0301"}, ("e", "\u0301")),
        ("1 0", {}, ("1", "0")),
    ],
)
def test_the_alphabet_or_separator_splits_words(read, text, options, word):
    assert read("a.txt", text, **options) == ([word], None)


def test_a_word_may_hold_the_delimiter_or_a_header_name(read):
    assert read("a.csv", 'word,label\n"a,b",1\n"a\nb",0', separator="")[0] == [
        tuple("a,b"),
        tuple("a\nb"),
    ]
    assert read("a.txt", "a:b:1\n::0", alphabet="ab:") == ([tuple("a:b"), (":",)], [True, False])
    assert len(read("a.csv", "cat,1\ntext,0\nword,1")[0]) == 3
    assert len(read("a.csv", "cat\ntext\ninput")[0]) == 3


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("0 2 -1", [0, 2, -1]),
        ("spam Ham SPAM spam", ["spam", "Ham", "spam", "spam"]),
        ("né ne\u0301 né. \uff4eé", ["né"] * 4),
        ("A a 01", ["A", "a", "01"]),
    ],
)
def test_other_labels_are_integers_or_text(read, labels, expected):
    text = "word,label\n" + "".join(f"a,{label}\n" for label in labels.split())
    assert read("a.csv", text)[1] == expected


UNCLEAR = [
    ("a.csv", "word,label\na,1\nb,\n", "Line 3 has no label"),
    ("a.csv", "word,label\na,b,1\n", "Line 2 has more cells"),
    ("a.csv", 'word,label\n"a,1\nb,0\n', "Line 2 has a broken quotation"),
    ("a.csv", "word,left,right\na,1,0\n", "which columns"),
    ("a.csv", "a,1,x\nb,0,y\n", "no header"),
    ("a.csv", "x,y\nabba,pos\nab,neg\nbab,neg\n", "may be a header or a word.*header=True"),
    ("a.csv", "x,y\nabba,y\nab,n\nbab,n\n", "may be a header"),
    ("a.csv", "ab,maybe\na,1\nb,0\n", "may be a header"),
    ("a.csv", "ab,1\nword,label\nb,0\n", "may be a header"),
    ("a.txt", "seq\n0110\n", "may be a header"),
    ("a.txt", "A,1,C\nB,2,C\nA,2,D\n", "separator=','"),
    ("a.txt", "A,1,C\nB,2\nA,2\n", "give it as the separator"),
    ("a.txt", "A\nB\nA;1;C\n", "Line 3.*';'"),
    ("a.txt", "a,b\nb,a\nb,b\n", "separator=','"),
    ("a.txt", "0,1\n1,1\n1,0\n0,0\n", "header"),
    ("a.txt", "a-b-a\nb-b\na\n", "Line 1.*'-'"),
    ("a.csv", 'word,label\n"a,b",1\na,0\n', "Line 2.*','"),
    ("a.txt", "a b b 1\nb a 0\na 1\n", "last symbol.*label_column=False"),
    ("a.txt", "+ab\n-b\n+aa\n", "first symbol"),
    ("a.txt", "1 a b\n2 b\n3 a a\n", "first symbol"),
    ("a.csv", "w1,ab\nw2,ab\nw3,b\nw4,ab\nw5,b\n", "which columns"),
    ("a.csv", "input,output,target\nab,1,0\n", "2 columns are named like labels"),
    ("a.csv", "label,word\n1,ab\n0\n", "Line 3 ends before"),
    ("a.csv", "word,label\na,1\nb,-\nab,0\n", "Line 3 has no label"),
    ("a.jsonl", '["word", "label"]\n["ab", 1]', "Line 2.*leaves open"),
    ("a.csv", "1,ab\n0,ba\n1,b\n", "which columns"),
    ("a.csv", "word,label\n1.01E+11,1\n", "spreadsheet has rounded"),
    ("a.csv", "word,label\na,x\nb,#DIV/0!\n", "Line 3 has no label"),
    ("a.csv", "word,label\na,NaN\nb,1\n", "Line 2 has no label"),
    ("a.csv", "word,label\na,1\nb,0\nc,about 1\n", "Line 4 has the label 'about 1'"),
    ("a.csv", "word,label\n" + "a,true\n" * 20 + "b,ture\n", "Line 22 has the label 'ture'"),
    ("a.csv", "word,label\na,1\nb,1\nTotal,2\n", "row of totals"),
    ("a.csv", "word,label\n", "no words"),
    ("a.txt", "good\nnot good\n", "Line 2.*holds ' '"),
    ("a.txt", "a:1\nb\nc:0\n", "Line 2 has no label"),
    ("a.txt", "3 2\n1 1 0\n0 2 1 1\n", "promises 3 words"),
    ("a.txt", "3 2\n1 1 0\n0 0\n0 3 1 1\n", "Line 4"),
    ("a.jsonl", '{"word": "a"}\n{"word": 7}', "Line 2"),
    ("a.jsonl", '{"word": "a"}\n\n{"word"', "Line 3"),
    ("a.jsonl", '{"word": "a", "ok": true}', '"ok".*name the keys'),
    ("a.json", '["a", "b"]', "JSON Lines"),
]


@pytest.mark.parametrize(("name", "text", "message"), UNCLEAR, ids=[case[2] for case in UNCLEAR])
def test_an_unclear_file_is_refused_with_its_cause(read, name, text, message):
    with pytest.raises(AutomatonError, match=f"{name}: .*{message}"):
        read(name, text)


def test_words_must_fit_the_alphabet_in_exactly_one_way(read):
    with pytest.raises(AutomatonError, match="Line 2 holds 'c'"):
        read("a.txt", "ab\nac", alphabet="ab")
    with pytest.raises(AutomatonError, match="more than one way"):
        read("a.txt", "aba", alphabet=["a", "b", "ab"])


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_the_advice_on_separators_works(read, name):
    words = [tuple("A1C"), tuple("B2"), tuple("A")]
    assert read(name, "A,1,C\nB,2\nA\n", separator=",") == (words, None)
    assert read(name, "a b 1\nb 0\na 1", label_column=False)[0][0] == tuple("ab1")


def test_a_label_after_a_space_is_no_part_of_a_binary_word(read):
    with pytest.raises(AutomatonError, match="last symbol"):
        read("a.txt", "0110 1\n01 0\n", alphabet="01")
    labelled = read("a.txt", "0110 1\n01 0\n", word_column=1, label_column=2)
    assert labelled == ([tuple("0110"), tuple("01")], [True, False])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_flare_has_empty_words_and_its_labels_in_another_file(read, tmp_path, end):
    text = end.join(["", "2 2", "PUSH", "[ 1 ]", "", "word", "", ""])
    words = [(), ("2", "2"), ("PUSH",), ("[", "1", "]"), (), ("word",), ()]
    assert read("main.tok", text) == (words, None)
    (tmp_path / "labels.txt").write_bytes(end.join("1001011").encode())
    expected = words, [True, False, False, True, False, True, True]
    assert read("main.tok", text) == load_words(tmp_path) == expected
    assert read("main.tok", text, label_column=False) == (words, None)
    for slipped in text + end, text.removeprefix(end):
        with pytest.raises(AutomatonError, match=r"labels\.txt has 7"):
            read("main.tok", slipped)


def test_a_legacy_encoding_is_not_guessed(read):
    with pytest.raises(AutomatonError, match="Line 2 is not UTF-8"):
        read("a.txt", "a\né", "cp1252")
