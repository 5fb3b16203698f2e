import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from misspec.models.ordering import lexical_order


@given(st.integers(0, 1000), st.integers(1, 70), st.integers(1, 2))
def test_the_lexical_order_is_numpys(seed, points, count):
    keys = np.random.default_rng(seed).choice([-1.5, 0.0, 2.0, 3.0, np.nan], (count, 3, points))
    np.testing.assert_array_equal(lexical_order(keys), np.lexsort(keys))
