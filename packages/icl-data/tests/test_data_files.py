import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from dfa_core import DFA
from icl_data import (
    DataError,
    TrajectoryTask,
    Vocabulary,
    language,
    load,
    make_trajectories,
    make_words,
    save,
)

SAMPLES = Path(__file__).parent / "samples"
SPLITS = ("train", "validation", "test")


def rewrite(source, target, header=None, **changes):
    with np.load(source) as archive:
        arrays = dict(archive)
    record = json.loads(arrays["header"].tobytes()) | (header or {})
    arrays["header"] = np.frombuffer(json.dumps(record).encode(), np.uint8)
    for name, change in changes.items():
        arrays[f"train.{name}"] = change(arrays[f"train.{name}"])
    np.savez(target, **arrays)
    return target


@pytest.mark.parametrize("states", [3, 128, 129])
def test_trajectories_come_back_whole(tmp_path, states):
    task = TrajectoryTask.preset("3S3A", num_states=states, absorbing=True)
    data = make_trajectories(task, sizes=(9, 0, 3), vocabulary=Vocabulary(200, 4))
    save(data, tmp_path / "splits.npz")
    save(data.test.with_query_steps(50), tmp_path / "one set")
    loaded = load(tmp_path / "splits.npz")
    pairs = [(getattr(data, split), getattr(loaded, split)) for split in SPLITS]
    for before, after in [*pairs, (data.test.with_query_steps(50), load(tmp_path / "one set"))]:
        assert (before.task, before.vocabulary) == (after.task, after.vocabulary)
        for name in ("tokens", "lengths", "positions", "targets", "tables"):
            np.testing.assert_array_equal(getattr(after, name), getattr(before, name), strict=True)


@pytest.mark.parametrize(
    "source", ["tomita-2", DFA(["<unk>", "\n", "é", "a,b"], [[1, 0, 0, 0], [0, 1, 1, 1]], [0])]
)
def test_words_come_back_whole(tmp_path, source):
    data = make_words(source, lengths=range(8), per_length=20, fractions=(0.8, 0, 0.2))
    save(data, tmp_path / "splits.npz")
    save(data.test, tmp_path / "test.npz")
    loaded = load(tmp_path / "splits.npz")
    assert (loaded.language, loaded.sparse) == (data.language, data.sparse)
    for split in SPLITS:
        assert getattr(loaded, split).words == getattr(data, split).words
    assert load(tmp_path / "test.npz").words == data.test.words


def test_files_of_version_1_still_open():
    walks, words = load(SAMPLES / "trajectories-v1.npz"), load(SAMPLES / "words-v1.npz")
    assert walks.task == TrajectoryTask.preset("3S3A", demo_steps=2, query_steps=2)
    assert " ".join(walks.vocabulary.names[token] for token in walks.test.tokens[0]) == (
        "s2 a1 s0 a1 s0 SEP s0 a0 s2 a0 s2 SEP s1 a0 s1 a2 s0 SEP QUERY s0 a0 s2 a0 s2"
    )
    assert (words.language, words.sparse) == (language("tomita-4"), False)
    assert ["".join(word) for word in words.test.words] == ["10010", "10000", "000110", "111011"]


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    data, path = load(SAMPLES / "words-v1.npz"), tmp_path / "words.npz"
    save(data, path)
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save(data.test, path)
    assert load(path).train.words == data.train.words
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("sample", "changes", "message"),
    [
        ("words", {"header": {"format_version": 2}}, "version is 2.*Upgrade"),
        ("words", {"header": {"kind": "pictures"}}, "damaged"),
        ("words", {"header": {"parts": None}}, "damaged"),
        ("words", {"tokens": lambda a: a - 1}, "do not agree"),
        ("words", {"lengths": lambda a: a // 2}, "do not agree"),
        ("words", {"tokens": lambda a: a.astype(object)}, "allow_pickle=False"),
        ("trajectories", {"tables": lambda a: (a + 1) % 3}, "do not agree"),
        ("trajectories", {"tables": lambda a: a + 0.5}, "damaged"),
        ("trajectories", {"query_actions": lambda a: a + 9}, "damaged"),
    ],
)
def test_an_altered_file_is_refused_by_name(tmp_path, sample, changes, message):
    path = rewrite(SAMPLES / f"{sample}-v1.npz", tmp_path / "altered.npz", **changes)
    with pytest.raises(DataError, match=f"altered.npz.*{message}"):
        load(path)


def test_a_file_with_any_byte_damaged_is_refused_or_read_rightly(tmp_path):
    whole, path = (SAMPLES / "words-v1.npz").read_bytes(), tmp_path / "damaged.npz"
    words, refused = load(SAMPLES / "words-v1.npz").train.words, 0
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert load(path).train.words == words
        except DataError:
            refused += 1
    assert refused > 100


def test_other_things_are_refused(tmp_path):
    np.savez(tmp_path / "foreign.npz", tokens=np.arange(3))
    (tmp_path / "empty.npz").touch()
    for name in ("foreign.npz", "empty.npz", "missing.npz"):
        with pytest.raises(DataError, match=name):
            load(tmp_path / name)
    with pytest.raises(DataError, match="data set first"):
        save(tmp_path / "words.npz", load(SAMPLES / "words-v1.npz"))


@pytest.mark.parametrize("method", [zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2, 93])
def test_any_decompressors_error_is_the_packages_own(tmp_path, method):
    """93 is Zstandard, which Python reads from 3.14 on."""
    path = tmp_path / "odd.npz"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", b"\x09\x04\x05\x00" + b"\xff" * 60)
        archive.getinfo("header.npy").compress_type = method
    with pytest.raises(DataError, match=r"odd\.npz"):
        load(path)
