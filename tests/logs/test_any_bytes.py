import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.logs import fuzz


@given(st.lists(st.sampled_from(fuzz.WORDS) | st.binary(max_size=3), max_size=30), st.integers(0, 200))
def test_pieces_of_logs_in_any_order(pieces, cut):
    fuzz.check(b"".join(pieces), cut)


@pytest.mark.parametrize(
    "data",
    [
        b"\n",
    ],
)
def test_what_fuzzing_found(data):
    fuzz.check(data)
