import numpy as np
import pytest

import hyperrefine
from hyperrefine.formats.result_file import loads
from tests.conftest import EIGHT_X, EIGHT_Y


def test_floats_round_trip_exactly(tmp_path):
    result = hyperrefine.refine(EIGHT_X / 7, EIGHT_Y)
    hyperrefine.save(result, tmp_path / "h.json")
    again = hyperrefine.load(tmp_path / "h.json")
    assert np.array_equal(again.w, result.w)
    assert np.array_equal(again.support.multipliers, result.support.multipliers)
    assert (again.b, again.margin, again.status) == (result.b, result.margin, "optimal")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('{"w": [1, 2', "not valid JSON"),
        ("[1, 2]", "must be a result"),
        ('{"b": 1}', 'no "w"'),
        ('{"w": [1, NaN], "b": 0}', '"w" must be'),
        ('{"w": [[1, 2], [3, 4]], "b": 1}', "must have an entry for each"),
        ('{"w": [1], "b": "0"}', '"b" must be'),
        ('{"w": [1], "b": 0, "support": {"rows": [0.5], "multipliers": [1]}}', '"support" must be'),
        ('{"w": [1], "b": 0, "data": 3}', '"data" must be'),
        ('{"format": "hyperrefine/2"}', "this release reads"),
    ],
)
def test_a_broken_file_says_what_is_wrong(text, message):
    with pytest.raises(hyperrefine.InputError, match=f"h.json.*{message}"):
        loads(text.encode(), "h.json")
