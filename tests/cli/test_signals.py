"""Every signal of a source: its summary, rows and pictures."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from misspec import InputError, PeriodFinder, find_signals, load_periods, write_periods
from misspec.survey import runs

RANGE = (0.2, 2.0)
OPTIONS = "--signals", "--min-period", RANGE[0], "--max-period", RANGE[1], "--workers", 1
MODES = {"a": {0.61: 0.3, 0.437: 0.1}, "b": {}, "c": {0.83: 0.2}}


def curve(name):
    rng = np.random.default_rng(ord(name))
    time = rng.uniform(0, 60, 300)
    waves = sum(size * np.sin(2 * np.pi * time / period) for period, size in MODES[name].items())
    return pd.DataFrame({"id": name, "time": time, "mag": 12 + waves + rng.normal(0, 0.02, 300)})


def signals_of(name, **options):
    return find_signals(curve(name).time, curve(name).mag, period_range=RANGE, **options)


@pytest.fixture
def modes(misspec):
    pd.concat(map(curve, "cab")).to_csv("modes.csv", index=False)


def test_signals_are_tabulated_and_drawn():
    found = signals_of("a")
    frame, plain = found.to_frame(), json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert frame.signal.tolist() == [1, 2] and repr(found).startswith("2 signals")
    assert_allclose(frame[["period", "amplitude"]], list(MODES["a"].items()), atol=0.01)
    assert [row["period"] for row in plain["signals"]] == frame.period.tolist()
    spectrum, _, *folds = found.sheet().panels
    data, rest, marks, _ = spectrum.layers
    assert data.y.max() == pytest.approx(0.3, rel=0.1) and rest.y.max() < 0.01
    assert list(marks.x) == frame.period.tolist() and len(folds) == 2
    assert "LIMIT-REACHED" in signals_of("a", limit=1).summary()


def test_noise_has_an_empty_table_with_the_same_columns():
    none = signals_of("b")
    assert none.summary().startswith("No significant signal") and none.to_dict()["signals"] == []
    assert none.to_frame().dtypes.equals(signals_of("c").to_frame().dtypes)


def test_a_catalogue_has_a_row_for_each_signal(misspec, modes):
    printed = misspec("period", "modes.csv", *OPTIONS, "--csv", "-o", "out.json")
    stored = load_periods("out.json")
    for table in stored, pd.read_csv(io.StringIO(printed.out)):
        assert (table.id + table.signal.astype(str)).tolist() == ["a1", "a2", "b0", "c1"]
        assert_allclose(table.period, [0.61, 0.437, np.nan, 0.83], rtol=1e-3)
    assert "ok=2, no-signal=1; signals: 3" in printed.err
    assert stored.attrs["made_by"][0]["rows"] == 4
    assert "signals was True" in misspec("period", "modes.csv", *OPTIONS[1:], "-o", "out.json").err
    assert misspec("period", "modes.csv", *OPTIONS, "--limit", 1).out.count("limit-reached") >= 1


def test_one_source_gets_a_summary_and_a_report(misspec, modes):
    shown = misspec("period", "modes.csv", "--only", "a", *OPTIONS, "--report", "a.html")
    assert "2 signals" in shown.out
    assert ">f2</td>" in Path("a.html").read_text()
    with pytest.raises(InputError, match="--signals"):
        PeriodFinder(limit=3)


def test_a_broken_run_resumes_after_a_whole_source(modes, monkeypatch):
    options = {"signals": True, "period_range": RANGE, "workers": 1}
    write_periods("modes.csv", "whole.csv", **options)
    searched, search = [], PeriodFinder.search

    def stopping_once(finder, source, threads):
        searched.append(source.id)
        if searched == ["a", "b"]:
            raise KeyboardInterrupt
        return search(finder, source, threads)

    monkeypatch.setattr(runs, "FEWEST_PARTITION_ROWS", 100)
    monkeypatch.setattr(PeriodFinder, "search", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        write_periods("modes.csv", "broken.csv", **options)
    write_periods("modes.csv", "broken.csv", **options)
    assert searched == ["a", "b", "b", "c"]
    assert_frame_equal(load_periods("broken.csv"), load_periods("whole.csv"))
