import pytest

from learning_models import TOMITA_4, Recorded, flipped, no_three_zeros
from lstar_extract import ExtractionError, extract


def failing_after(calls):
    noisy = flipped(no_three_zeros, percent=2, salt="b")

    def model(words):
        if len(recorded.batches) > calls:
            raise ConnectionError("gone")
        return noisy(words)

    return (recorded := Recorded(model))


@pytest.mark.parametrize("calls", [1, 2, 4, 6, 150])
def test_the_error_holds_the_best_so_far_and_nothing_more_is_asked(calls):
    model = failing_after(calls)
    with pytest.raises(ExtractionError, match="ConnectionError: gone") as caught:
        extract(model, "01", time_limit=None)
    result = caught.value.result
    assert (result.stop_reason, result.fidelity_longer) == ("failed", None)
    assert len(model.batches) == calls + 1
    assert (result.automaton == TOMITA_4.minimize()) == (calls == 150)


def test_there_is_no_result_before_the_first_answer():
    with pytest.raises(ExtractionError) as caught:
        extract(failing_after(0), "01")
    assert caught.value.result is None
