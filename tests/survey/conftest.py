import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulate():
    """Noisy sinusoids in long form, with the true period in a column of its own."""

    def make(ids, points=30):
        random = np.random.default_rng(len(ids))
        period = np.repeat(random.uniform(0.5, 0.7, len(ids)), points)
        time = random.uniform(0, 300, len(period))
        mag = 15 + np.sin(2 * np.pi * time / period) + random.normal(0, 0.05, len(time))
        columns = {"time": time, "mag": mag, "magerr": 0.05, "truth": period}
        return pd.DataFrame({"id": np.repeat(ids, points)} | columns)

    return make
