import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from misspec import InputError, find_period, find_periods, learn_prior
from misspec.errors import MisspecError
from misspec.survey import partition
from misspec.survey.checkpoint import Checkpoint
from misspec.survey.many_periods import write_periods
from misspec.survey.partition import PeriodFinder
from misspec.survey.schema import NAMES

NARROW = {"period_range": (0.45, 0.75), "workers": 1}


def test_each_row_is_that_of_find_period(simulate):
    frame = simulate([10, 9, 2])
    found = find_periods(frame, **NARROW)
    assert list(found) == NAMES and found.id.tolist() == [2, 9, 10]
    assert_allclose(found.period, frame.groupby("id").truth.first(), rtol=1e-3)
    star = frame[frame.id == 9]
    alone = find_period(star.time, star.mag, star.magerr, period_range=(0.45, 0.75)).scalars()
    assert found.iloc[1][list(alone)].to_dict() == pytest.approx(alone, nan_ok=True)


def test_a_bad_curve_gets_a_status(simulate, tmp_path):
    frame = simulate(["good", "flat", "empty", "typo", "wild"]).astype({"mag": object})
    frame.loc[frame.id == "flat", "mag"] = 15
    frame.loc[frame.id == "empty", "mag"] = np.nan
    frame.loc[frame.index[frame.id == "typo"][3], "mag"] = "15.O2"
    frame.loc[frame.index[frame.id == "wild"][3], "time"] = 1e18
    frame.to_csv(tmp_path / "all.csv", index=False)
    found = find_periods(tmp_path / "all.csv", **NARROW).set_index("id")
    assert found.status.to_dict() == {
        "good": "ok",
        "flat": "constant",
        "empty": "too-few-points",
        "typo": "unreadable",
        "wild": "refused",
    }
    assert "15.O2" in found.message["typo"]
    assert (found.n_points + found.n_dropped == 30).all()


@pytest.mark.parametrize(
    "options", [{"method": "magic"}, {"min_period": 1}, {"columns": {"y": "a"}}]
)
def test_bad_options_raise_once(simulate, options):
    with pytest.raises(InputError):
        find_periods(simulate([1]), **options)


@pytest.mark.parametrize(
    ("ids", "kind"),
    [
        ([-1, 2**53 + 1], "int64"),
        ([1, 2**64 - 1], "uint64"),
        (["7", "007"], "string"),
        (["é", "a b"], "string"),
    ],
)
def test_ids_survive_exactly(tmp_path, ids, kind):
    (tmp_path / "in.csv").write_text("id,t,y\n" + "".join(f"{i},1,2\n" for i in ids), "utf-8")
    write_periods(tmp_path / "in.csv", tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")["id"]
    assert written.type == kind and written.to_pylist() == ids


def test_the_partition_function_suits_map_partitions(simulate):
    frame = simulate([1, 2, 3, 4])
    finder = pickle.loads(pickle.dumps(PeriodFinder(period_range=(0.45, 0.75))))
    meta = finder(frame[:0])
    lazy = dd.from_pandas(frame, chunksize=60).map_partitions(finder, meta=meta)
    found = lazy.compute(scheduler="sync").reset_index(drop=True)
    assert_frame_equal(found, find_periods(frame, **NARROW))
    assert_frame_equal(found[:0], meta)


@pytest.fixture
def catalogue(simulate, tmp_path):
    simulate(range(6)).to_csv(path := tmp_path / "in.csv", index=False)
    return path


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json"])
def test_results_are_replaced_only_on_request(catalogue, suffix):
    output = catalogue.with_name(f"out.{suffix}")
    record = write_periods(catalogue, output, **NARROW)
    assert record["settings"]["period_range"] == [0.45, 0.75] and record["schema_version"] == 2
    written = getattr(pd, f"read_{suffix}")(output)
    assert_allclose(written.period, find_periods(catalogue, **NARROW).period)
    stamp = output.stat().st_mtime_ns
    assert write_periods(str(catalogue.parent / "*"), output, **NARROW) == record
    with pytest.raises(InputError, match=r"period_range was \[0.45, 0.75\]"):
        write_periods(catalogue, output, period_range=(0.5, 0.7))
    catalogue.write_text(catalogue.read_text() + "9,1,15,0.1,0\n")
    with pytest.raises(InputError, match="input files have changed"):
        write_periods(catalogue, output, **NARROW)
    assert output.stat().st_mtime_ns == stamp
    write_periods(catalogue, output, overwrite=True, **NARROW)
    assert len(getattr(pd, f"read_{suffix}")(output)) == 7
    assert not list(catalogue.parent.glob("*.partial"))


@pytest.mark.parametrize(
    ("mine", "output"),
    [
        ("in.csv", "in.csv"),
        ("notes.parquet", "notes.parquet"),
        ("out.csv.settings.json", "out.csv"),
        ("out.csv.partial/thesis.tex", "out.csv"),
    ],
)
def test_other_files_are_never_overwritten(catalogue, mine, output):
    (path := catalogue.parent / mine).parent.mkdir(exist_ok=True)
    path.write_text(content := catalogue.read_text())
    with pytest.raises(InputError):
        write_periods(catalogue, catalogue.parent / output, overwrite=True, **NARROW)
    assert path.read_text() == content


def test_a_file_that_appears_during_the_run_is_kept(catalogue, monkeypatch):
    output = catalogue.with_name("out.parquet")

    def saving_meanwhile(time, *curve, **options):
        if len(time):
            output.write_text("mine")
        return find_period(time, *curve, **options)

    monkeypatch.setattr(partition, "find_period", saving_meanwhile)
    with pytest.raises(InputError, match="did not write"):
        write_periods(catalogue, output, **NARROW)
    assert output.read_text() == "mine"


def test_input_that_gives_no_row_of_results_is_warned_of(simulate, catalogue):
    with pytest.warns(UserWarning, match="30 rows that have no id"):
        assert len(find_periods(simulate([1, np.nan]), **NARROW)) == 1
    simulate([1])[:0].to_parquet(catalogue.with_name("empty.parquet"))
    with pytest.warns(UserWarning, match="empty.parquet"):
        assert find_periods(catalogue.parent, **NARROW).shape[0] == 6


def test_two_runs_cannot_share_an_output(catalogue):
    held = Checkpoint(catalogue.with_name("out.csv.partial"))
    with pytest.raises(MisspecError, match="another run"):
        write_periods(catalogue, catalogue.with_name("out.csv"), **NARROW)
    held.close()


@pytest.mark.parametrize("tidied", [False, True])
def test_an_interrupted_run_keeps_its_work_and_its_settings(
    simulate, tmp_path, monkeypatch, tidied
):
    simulate(range(100)).to_parquet(path := tmp_path / "in.parquet")
    searched = []

    def counted(*curve, **options):
        searched.append(len(curve[0]))
        if len(searched) == 70:
            raise KeyboardInterrupt
        return find_period(*curve, **options)

    monkeypatch.setattr(partition, "find_period", counted)
    with pytest.raises(KeyboardInterrupt):
        write_periods(path, tmp_path / "out.json", **NARROW)
    assert not (tmp_path / "out.json").exists()
    with pytest.raises(InputError, match=r"unfinished work.*method was 'evidence'"):
        write_periods(path, tmp_path / "out.json", method="least-squares", **NARROW)
    for rows in tmp_path.glob("*.partial/*.rows") if tidied else ():
        rows.unlink()
    write_periods(path, tmp_path / "out.json", **NARROW)
    assert [row["id"] for row in json.loads((tmp_path / "out.json").read_text())] == [*range(100)]
    assert len(searched) < 150
    searched.clear()
    assert write_periods(path, tmp_path / "out.json", **NARROW)["summary"] and not any(searched)


def test_a_prior_is_learned_from_the_listed_stars(simulate, tmp_path):
    frame = simulate([f"00{k}" for k in range(8)])
    periods = frame.groupby("id").truth.first().rename("period")[:6]
    periods.to_csv(tmp_path / "periods.csv")
    ways = periods, periods.to_dict(), periods.reset_index(), tmp_path / "periods.csv"
    priors = [learn_prior(frame, way) for way in ways]
    assert priors[0].n_stars == 6 and len({prior.to_json() for prior in priors}) == 1
    with pytest.raises(InputError, match="no light curve has an id"):
        learn_prior(frame, {0: 0.5})


@pytest.mark.parametrize(
    ("name", "period", "ranks"),
    [
        ("ztf-irsa-*.csv", 0.4570496, 3),
        ("ogle.dat", 3.11812, 1),
        ("asassn.csv", 1.281401, 3),
        ("atlas.txt", 1.328946, 3),
        ("catalina.csv", 1.776396, 3),
        ("kepler.fits", 2.2047, 1),
    ],
)
def test_survey_files_give_their_periods_with_no_options(data, name, period, ranks):
    found = find_periods(str(data / "formats" / name))
    (candidates,) = found[["period", "period_2", "period_3"]].to_numpy()
    assert min(abs(candidates[:ranks] / period - 1)) < 1e-3
