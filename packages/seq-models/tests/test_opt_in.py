"""The switch for kernels that have never run on a GPU."""

import pytest

from seq_models import ModelError
from seq_models._ops.selection import KERNELS, VARIABLE, opted_in


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", set()),
        ("gru", {"gru"}),
        (" gru, fused-block,", {"gru", "fused-block"}),
        ("all", set(KERNELS)),
    ],
)
def test_only_the_named_kernels_are_on(monkeypatch, value, expected):
    monkeypatch.setenv(VARIABLE, value)
    assert set(filter(opted_in, KERNELS)) == expected


def test_none_is_on_by_default(monkeypatch):
    monkeypatch.delenv(VARIABLE, raising=False)
    assert not any(map(opted_in, KERNELS))


def test_a_misspelt_name_is_refused_with_the_choices(monkeypatch):
    monkeypatch.setenv(VARIABLE, "gru,fused_block")
    with pytest.raises(ModelError, match=r"SEQ_MODELS_KERNELS: 'fused_block'.*fused-block"):
        opted_in("gru")
