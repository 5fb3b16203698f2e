import numpy as np
import pytest
from scipy.special import stdtrit

from misspec.covariance.student import t_quantile


@pytest.mark.parametrize("probability", [0.5, 0.84, 0.975, 0.9999])
def test_many_quantiles_are_scipys(probability):
    dof = np.append(np.geomspace(0.3, 1e8, 2000), [np.inf, np.nan, 0]).reshape(-1, 1)
    np.testing.assert_allclose(t_quantile(dof, probability), stdtrit(dof, probability), 1e-8, 1e-15)
