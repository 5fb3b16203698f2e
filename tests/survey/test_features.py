"""The columns that describe each signal."""

import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import misspec

SEARCH = {"period_range": (0.4, 0.8), "workers": 1}
TRUTH = {1: {"g": (15.0, 0.4), 'r,"x': (14.0, 0.2)}, 2: {"V": (12.0, 0.3)}}


@pytest.fixture
def catalogue(tmp_path):
    rng, parts = np.random.default_rng(0), [pd.DataFrame({"id": [3], "time": 1.0, "mag": 9.0})]
    for name, bands in TRUTH.items():
        for extra, (band, (mean, amplitude)) in enumerate(bands.items()):
            time = rng.uniform(0, 100, 40 + extra)
            mag = mean - amplitude * np.cos(2 * np.pi * (time - 50) / 0.6)
            mag += rng.normal(0, 0.01, len(time))
            parts.append(pd.DataFrame({"id": name, "time": time, "mag": mag, "band": band}))
    pd.concat(parts).to_csv(tmp_path / "stars.csv", index=False)
    return tmp_path / "stars.csv"


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_every_band_is_carried_and_read_back(catalogue, suffix):
    found = misspec.find_periods(catalogue, **SEARCH)
    assert found.band[:2].tolist() == ['r,"x', "V"] and found.by_band[2] == "{}"
    assert found.amplitude[:2].tolist() == pytest.approx([0.2, 0.3], abs=0.02)
    assert abs((found.epoch[:2] - 50 + 0.3) % 0.6 - 0.3).max() < 0.02
    for bands, text in zip(TRUTH.values(), found.by_band, strict=False):
        got = {band: (each["mean"], each["amplitude"]) for band, each in json.loads(text).items()}
        assert got == {band: pytest.approx(truth, abs=0.02) for band, truth in bands.items()}
    misspec.write_periods(catalogue, output := catalogue.with_name(f"out.{suffix}"), **SEARCH)
    assert_frame_equal(misspec.load_periods(output), found, check_exact=True)
