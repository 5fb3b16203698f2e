"""Broken input, broken saved work and broken output: nothing is half used, and nothing is stuck."""

import gzip

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from misspec import InputError, find_periods, learn_prior, load_periods, write_periods
from misspec.io.tables import delimited
from misspec.survey import job, partition, pieces, runs

NARROW = {"period_range": (0.45, 0.75), "workers": 1}


@pytest.mark.parametrize("kind", ["csv.gz", "parquet"])
def test_a_file_that_breaks_far_in_is_not_used_at_all(simulate, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 5000)
    monkeypatch.setattr(job, "MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(runs, "RUN_ROWS", 500)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 50_000)
    simulate([1]).to_csv(tmp_path / "good.csv")
    many, path = simulate(range(2, 900)), tmp_path / f"bad.{kind}"
    if kind == "parquet":
        many.to_parquet(path, row_group_size=2000)
        start = pq.read_metadata(path).row_group(9).column(1).data_page_offset
        path.write_bytes(path.read_bytes()[:start] + bytes(99) + path.read_bytes()[start + 99 :])
    else:
        path.write_bytes(gzip.compress(many.to_csv().encode(), 1)[:-5000])
    with pytest.warns(UserWarning, match="skipped bad"):
        found = find_periods(tmp_path, **NARROW)
    assert found.set_index("id").status.to_dict() == {"1": "ok", "bad": "unreadable"}


def test_a_dangling_link_is_one_unreadable_source(simulate, tmp_path):
    (folder := tmp_path / "in").mkdir()
    simulate([1]).to_csv(folder / "good.csv")
    (folder / "gone.csv").symlink_to(tmp_path / "nowhere")
    write_periods(folder, tmp_path / "out.csv", **NARROW)
    assert load_periods(tmp_path / "out.csv").status.tolist() == ["ok", "unreadable"]


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_what_misspec_writes_it_reads(simulate, tmp_path, suffix):
    frame = simulate(["-3a", "=1+1", "'-q", "007", "@home", "a,b"])
    frame.to_parquet(path := tmp_path / "in.parquet")
    write_periods(path, output := tmp_path / f"out.{suffix}", **NARROW)
    pd.testing.assert_frame_equal(load_periods(output), find_periods(path, **NARROW))
    assert learn_prior(frame, output).n_stars == 6
    assert len(getattr(pl, f"read_{suffix}")(output)) == 6


@pytest.mark.parametrize("cut", ["out.csv", "out.json", "out.parquet", "out.csv.settings.json"])
def test_a_cut_output_is_not_taken_for_a_finished_one(simulate, tmp_path, cut):
    simulate(range(6)).to_csv(path := tmp_path / "in.csv")
    write_periods(path, output := tmp_path / cut.removesuffix(".settings.json"), **NARROW)
    whole = (tmp_path / cut).read_bytes()
    (tmp_path / cut).write_bytes(whole[: whole.rindex(b"\n", 0, -99) + 1])
    with pytest.raises(InputError, match=r"cut short.*--overwrite"):
        write_periods(path, output, **NARROW)
    if cut == output.name:
        with pytest.raises(InputError, match=r"cut short|not a whole"):
            load_periods(output)
    write_periods(path, output, overwrite=True, **NARROW)
    assert len(load_periods(output)) == 6


@pytest.mark.parametrize("damage", ["header", "cut", "row", "run"])
def test_damaged_saved_work_is_named_and_can_be_replaced(simulate, tmp_path, monkeypatch, damage):
    simulate(range(6)).to_csv(path := tmp_path / "in.csv")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(partition.PeriodFinder, "search", interrupt)
        write_periods(path, output := tmp_path / "out.csv", **NARROW)
    saved = next(tmp_path.glob("*.partial/*.rows" if damage == "run" else "*.partial/*.sqlite"))
    content = saved.read_bytes()
    row = content[:8100] + bytes(8) + content[8108:]
    saved.write_bytes({"header": b"junk" * 999, "row": row}.get(damage, content[:5000]))
    if damage != "run":  # The input is simply read again.
        with pytest.raises(InputError, match=r"partial' is damaged.*--overwrite"):
            write_periods(path, output, **NARROW)
    write_periods(path, output, overwrite=damage != "run", **NARROW)
    assert load_periods(output).status.eq("ok").sum() == 6


def interrupt(*_):
    raise KeyboardInterrupt


def test_one_long_id_costs_only_its_length(simulate, tmp_path, monkeypatch):
    monkeypatch.setattr(partition.PeriodFinder, "search", interrupt)
    sizes = []
    for name in "x", "x" * 250:
        simulate([*map(str, range(99)), name]).to_csv(path := tmp_path / "in.csv")
        with pytest.raises(KeyboardInterrupt):
            write_periods(path, tmp_path / "out.csv", overwrite=True, **NARROW)
        sizes.append(sum(run.stat().st_size for run in tmp_path.glob("*.partial/*.rows")))
    assert sizes[1] - sizes[0] == 249
