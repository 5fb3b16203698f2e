import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

RANGE = "--min-period", 0.4, "--max-period", 0.8
TRUTH = 0.45 + 0.02 * np.arange(1, 13)


def test_one_star_says_what_was_read(misspec):
    status, out, _ = misspec("period", "star.csv", "--band", "g", *RANGE)
    assert status == 0 and "0.567" in out
    assert "time=time, mag=mag, error=magerr, band=band" in out and "other-band=" in out
    (star,) = misspec("period", "star.csv", "--json").json
    assert star["id"] == "star" and star["period"] == pytest.approx(0.5678, rel=1e-4)
    assert star["candidates"][0]["period"] == star["period"]


def test_every_style_has_a_row_for_each_source(misspec):
    line = "period", "survey.csv", *RANGE
    listed = misspec(*line, "--json", "-o", "out.parquet").json
    text = misspec(*line)
    for table in (
        pd.DataFrame(listed),
        pd.read_parquet("out.parquet"),
        pd.read_csv(io.StringIO(misspec(*line, "--csv").out)),
        pd.read_csv(io.StringIO(text.out), sep=r"\s+"),
    ):
        assert table["id"].tolist() == list(range(1, 13))
        assert_allclose(table["period"], TRUTH, rtol=1e-3)
    assert "ok=12" in text.err
    assert misspec(*line, "--json", "--only", 3).json == [listed[2]]


def test_slips_in_choosing_sources_are_pointed_out(misspec):
    assert "the id '99'" in misspec("period", "survey.csv", "--only=1", "--only=99", *RANGE).err
    pd.read_csv("star.csv").rename_axis("id").to_csv("numbered.csv")
    assert "--combine" in misspec("period", "numbered.csv").err


def test_a_learned_prior_can_be_used(misspec):
    pd.DataFrame({"id": range(1, 12), "period": TRUTH[:11]}).to_csv("known.csv", index=False)
    for _ in range(2):  # It replaces its own file.
        learned = misspec("learn", "survey.csv", "--periods", "known.csv", "-o", "prior.json")
        assert "11 stars" in learned.out
    (star,) = misspec("period", "star.csv", "--prior", "prior.json", "--json", *RANGE).json
    assert star["class_probability"] > 0.5


def test_least_squares_on_the_g_band_of_stripe_82(misspec, data):
    stars = pd.read_csv(data / "stripe82" / "stars.csv")[:20]
    found = misspec(
        *("period", data / "stripe82" / "observations.parquet", "--band", "g", "--json"),
        *("--method", "least-squares", "--harmonics", 3, "--min-period", 0.2, "--max-period", 1),
        *(f"--only={name}" for name in stars["id"]),
    ).json
    both = stars.merge(pd.DataFrame(found), on="id", suffixes=("", "_found"))
    assert (abs(both["period_found"] / both["period"] - 1) < 0.01).sum() >= 18
