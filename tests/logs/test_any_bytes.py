import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_triage.diagnosis.signatures.jobs import SHADOW_STARTED
from condor_triage.logs.scanner import Scanner
from tests.logs import fuzz
from tests.logs.reading import line, read, rows


@given(st.lists(st.sampled_from(fuzz.WORDS) | st.binary(max_size=3), max_size=30), st.integers(0, 200))
def test_pieces_of_logs_in_any_order(pieces, cut):
    fuzz.check(b"".join(pieces), cut)
    fuzz.same_by_shape(b"".join(pieces))


@pytest.mark.timeout(60)  # takes minutes if a step is quadratic
@pytest.mark.parametrize(
    "unit",
    [
        b"\n",
        b"\0a",
        b"#[",
        b">#1#1#[",
        b"://a:",
        b"eyJ",
        b"12345678\n",
        b" error a-",
        b"03/02/26 09:00:00 (pid:1) error x",
    ],
)
def test_one_piece_over_and_over(unit):
    fuzz.check(fuzz.WORDS[0] + unit * (100_000 // len(unit)))


@pytest.mark.timeout(60)
def test_a_shadows_slot_of_nothing_but_at_signs():
    text = line(0, "Started shadow for job 4.0 on slot1" + "@" * 4000) * 50
    assert not rows(read(text, scanner=Scanner([SHADOW_STARTED])), SHADOW_STARTED.name)
