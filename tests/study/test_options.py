import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimsuite.plugin.flags import seeds as read_seeds
from claimsuite.study.options import as_typed


@pytest.mark.parametrize(
    ("seeds", "typed"),
    [(range(24, 64), "24-63"), ([3, 4], "3-4"), ([3], "3,"), ([0, 4], "0,4"), ([4, 3], "4,3")],
)
def test_named_seeds_are_written_briefly(seeds, typed):
    assert as_typed(seeds) == typed


@given(st.lists(st.integers(0, 5), min_size=1, unique=True))
def test_named_seeds_are_read_back_in_their_order(seeds):
    assert list(read_seeds(as_typed(seeds))) == seeds
