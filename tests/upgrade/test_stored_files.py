"""What 0.1.0 stored opens whole."""

import hashlib
import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import misspec
from misspec.survey import partition
from misspec.survey.schema import NAMES

STORED = Path(__file__).parent / "0.1.0"
EXAMPLES = Path(__file__).parents[2] / "examples"
SEARCH = {"period_range": (0.45, 0.75), "workers": 1}


def test_a_prior_keeps_its_values_and_finds_a_period(tmp_path):
    stored = json.loads((STORED / "prior.json").read_text())
    prior = misspec.load_prior(STORED / "prior.json")
    prior.save(tmp_path / "again.json")
    for loaded in prior, misspec.load_prior(tmp_path / "again.json"):
        for name in stored.keys() - {"format", "version"}:
            assert_array_equal(getattr(loaded, name), stored[name], name)
    star = pd.read_csv(EXAMPLES / "star.csv")
    found = misspec.find_period(star.time, star.mag, star.magerr, band=star.band, prior=prior)
    assert found.period == pytest.approx(0.5678, rel=1e-4)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json"])
def test_survey_results_load_with_todays_columns(suffix):
    stored = pd.read_parquet(STORED / "periods.parquet")
    loaded = misspec.load_periods(STORED / f"periods.{suffix}")
    assert list(loaded) == NAMES
    assert_frame_equal(loaded[list(stored)], stored, check_exact=True)
    assert loaded.attrs["misspec"] == "0.1.0"
    assert loaded.attrs["settings"]["period_range"] == [0.45, 0.75]


@pytest.fixture
def moved(tmp_path, monkeypatch):
    """The stored folder, as if its runs had begun there. Inputs are known by path and time."""
    folder = shutil.copytree(STORED, tmp_path / "work")
    monkeypatch.chdir(folder)
    status = (path := (folder / "survey.csv").resolve()).stat()
    digest = hashlib.sha256(ascii((str(path), status.st_size, status.st_mtime_ns)).encode())
    for database in folder.glob("*.partial/checkpoint.sqlite"):
        with closing(sqlite3.connect(database)) as saved, saved:
            (packed,) = saved.execute("SELECT value FROM done WHERE stage = 'record'").fetchone()
            record = json.loads(zlib.decompress(packed))
            record["inputs"]["digest"] = digest.hexdigest()
            packed = zlib.compress(json.dumps(record).encode())
            saved.execute("UPDATE done SET value = ? WHERE stage = 'record'", (packed,))


def test_finished_results_are_kept_until_they_are_overwritten(moved):
    with pytest.raises(misspec.InputError, match=r"misspec was 0\.1\.0.*--overwrite"):
        misspec.write_periods("survey.csv", "periods.csv", **SEARCH)
    record = misspec.write_periods("survey.csv", "periods.csv", overwrite=True, **SEARCH)
    assert record["made_by"] == [{"misspec": misspec.__version__, "rows": 6}]


@pytest.mark.parametrize(
    ("output", "prior", "first_period"),
    [
        ("half.csv", "prior.json", 0.4700021695608086),
        ("half-rrlyrae.csv", "rrlyrae", 0.47000191757965054),
    ],
)
def test_a_half_finished_run_keeps_its_rows(moved, monkeypatch, output, prior, first_period):
    with pytest.raises(misspec.InputError, match="prior was"):
        misspec.write_periods("survey.csv", output, **SEARCH)
    searched = []

    def stopping_once(time, *curve, **options):
        searched.extend(time[:1])
        if len(time) and len(searched) == 1:
            raise KeyboardInterrupt
        return misspec.find_period(time, *curve, **options)

    monkeypatch.setattr(partition, "find_period", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        misspec.write_periods("survey.csv", output, prior=prior, **SEARCH)
    misspec.write_periods("survey.csv", output, prior=prior, **SEARCH)
    found = misspec.load_periods(output)
    assert len(searched) == 1 + 3 and found.id.tolist() == [1, 2, 3, 4, 5, 6]
    assert found.period[0] == first_period
    assert_allclose(found.period, 0.45 + 0.02 * found.id, rtol=1e-3)
    assert found.attrs["made_by"] == [
        {"misspec": "0.1.0", "rows": 3},
        {"misspec": misspec.__version__, "rows": 3},
    ]
    assert "3 by misspec 0.1.0" in found.attrs["notes"][-1]
    assert "missing=1, bad-error=1" in found.attrs["summary"]


@pytest.mark.parametrize("name", ["fit.json", "fit-to-dict.json", "fits-by-compound.json"])
def test_a_fit_loads_with_every_stored_value(name):
    stored = json.loads((STORED / name).read_text())
    fits = stored if isinstance(stored, list) else [stored]
    loaded = misspec.load_fit(STORED / name)
    assert list(loaded.names) == fits[0]["names"]
    for key in "params", "stderr", "cov", "conf_int", "rss", "dof", "n_points":
        value = loaded.conf_int() if key == "conf_int" else getattr(loaded, key)
        assert_allclose(np.ravel(value), np.ravel([fit[key] for fit in fits]), rtol=1e-9)
    assert loaded.to_dict() == stored and all(name in loaded.summary() for name in loaded.names)


def test_a_fit_still_writes_every_key_that_it_did():
    stored = json.loads((STORED / "fit-to-dict.json").read_text())
    decay = pd.read_csv(EXAMPLES / "decay.csv")
    written = misspec.fit(stored["model"], decay.t, decay.counts, weights="equal").to_dict()
    assert stored.keys() <= written.keys()
    assert_allclose(written["params"], stored["params"], rtol=1e-6)
