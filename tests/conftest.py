import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public data with known answers."""
    if "MISSPEC_DATA" not in os.environ:
        pytest.skip("set MISSPEC_DATA to the folder of public test data")
    return Path(os.environ["MISSPEC_DATA"])
