"""From tables and files to each source's light curve."""

import astropy.units as u
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import QTable, Table
from astropy.time import Time
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from misspec.errors import InputError
from misspec.io.curves.measurements import key_of
from misspec.io.tables import delimited, parquet
from misspec.survey import job, pieces, runs
from misspec.survey.job import open_catalogue
from misspec.survey.partition import make_selection
from misspec.survey.pool import Pool

BIG = 2**53 + 1
LONG = {
    "id": [BIG + 2, BIG, BIG + 2, BIG],
    "time": [1.5, 2.5, 3.5, 4.5],
    "mag": [10.0, 11.0, 12.0, None],
    "magerr": [0.1, 0.2, 0.3, 0.4],
    "band": ["g", "g", "r", "r"],
}
EXPECTED = {
    str(BIG): ([2.5], [11.0], [0.2], [b"g"], {"missing": 1}),
    str(BIG + 2): ([1.5, 3.5], [10.0, 12.0], [0.1, 0.3], [b"g", b"r"], {}),
}


def read(source, **reading):
    with open_catalogue(source, make_selection(**reading), Pool(1), False) as catalogue:
        return {source.id: source for source in catalogue.sources()}


def contents(source, **reading):
    return {
        name: (*(a.tolist() for a in (s.time, s.value, s.sigma, s.band)), s.dropped)
        for name, s in read(source, **reading).items()
    }


def astropy_table(columns=LONG):
    return Table.from_pandas(pd.DataFrame(columns))


def nested(shape):
    lists = pl.DataFrame(LONG).group_by("id").agg(pl.all())
    if shape == "struct of lists":
        return lists.select("id", lc=pl.struct(pl.exclude("id")), mag=pl.lit(5.0))
    if shape == "list of structs":
        return pl.DataFrame(LONG).group_by("id").agg(lc=pl.struct(pl.exclude("id")))
    return lists


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda c: pd.DataFrame(c).assign(unused=[np.ones(2), "a", None, 1j]),
        pl.DataFrame,
        pa.table,
        astropy_table,
        lambda c: astropy_table(c).as_array(),
        lambda c: pd.DataFrame(c).convert_dtypes().set_index("id"),
        lambda c: pd.DataFrame(c).astype({"band": "category", "id": object}),
        lambda c: nested("lists").to_pandas(),
        lambda c: nested("list of structs").to_pandas(),
        lambda c: nested("struct of lists"),
    ],
)
def test_tables(make):
    assert contents(make(LONG)) == EXPECTED


@pytest.mark.parametrize("shape", ["lists", "struct of lists", "list of structs"])
def test_nested_parquet(tmp_path, shape):
    nested(shape).write_parquet(tmp_path / "nested.parquet")
    assert contents(tmp_path / "nested.parquet") == EXPECTED


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[("a.csv", "csv"), ("a.txt", "ascii.basic"), ("a.dat", "ascii.tab")],
        *[("a.fits", "fits"), ("a.fits.gz", "fits"), ("a.xml", "votable")],
        *[("a.tbl", "ipac"), ("a.ecsv", "ascii.ecsv")],
    ],
)
def test_formats(tmp_path, name, kind):
    astropy_table().write(tmp_path / name, format=kind)
    assert contents(tmp_path / name) == EXPECTED


def test_times_and_quantities():
    columns = {"flux": [1, 2] * u.Jy, "flux_err": [100, 200] * u.mJy}
    for time in Time([1, 1.5], format="mjd"), [24, 36] * u.hour:
        (source,) = read(QTable({"time": time} | columns)).values()
        assert_allclose([source.time, source.value, source.sigma], [[1, 1.5], [1, 2], [0.1, 0.2]])
        assert source.flux


def test_empty_and_uneven_lists_spoil_only_their_own_source():
    lists = {"time": [[1.0, 2], [], None, [1, 2], [3]], "mag": [[5.0, 6], [], None, [5], [7]]}
    found = read(pa.table({"id": [1, 2, 3, 4, 5]} | lists))
    assert [s.value.tolist() for s in found.values()] == [[5, 6], [], [], [], [7]]
    assert [bool(s.problem) for s in found.values()] == [False, False, False, True, False]


def test_every_dropped_row_has_its_reason(tmp_path):
    rows = ["15,.1,0,zg", ",.1,0,zg", "99.99,99.99,0,zg", ">17.2,.1,0,zg", "15,.1,32768,zg"]
    rows += ["15,0,0,zg", "15,.1,0,zr", "16,.1,0,zg", "17,.1,0,zg"]
    path = tmp_path / "star.csv"
    path.write_text("mjd,mag,magerr,catflags,filtercode\n" + "".join(f"1,{r}\n" for r in rows))
    reasons = {"missing": 1, "non-detection": 2, "flagged": 1, "other-band": 1, "bad-error": 1}
    assert read(path, band="g")["star"].dropped == reasons
    assert len(read(path, keep_flagged=True)["star"].time) == 5
    with pytest.raises(InputError, match="no row is in the band 'V'"):
        read(path, band="V")


@pytest.mark.parametrize(
    ("header", "kept", "dropped"),
    [
        ("TIME,PDCSAP_FLUX,SAP_QUALITY", "5,8192", "5,32"),
        ("TIME,SAP_FLUX,QUALITY", "5,8192", "5,4096"),
        ("JD,Mag,Limit,Quality", "5,17,G", "5,17,B"),
        ("MJD,uJy,duJy,err,mag5sig", "5,1,0,19", "5,1,0,16"),
        ("expMidptMJD,psfFlux,psfFlux_flag", "5,False", "5,True"),
        ("mjd,magpsf,sigmapsf,magpsf_corr,sigmapsf_corr_ext", "9,1,5,1", "9,1,100,100"),
        ("time,pdcsap_flux,pdcsap_flux_err,flux,flux_err", "9,1,5,1", "9,1,,1"),
        ("JD,HJD,Magnitude,Star Name,Name", ",5,RR Lyr,", ",<14,RR Lyr,"),
    ],
)
def test_each_survey_gives_its_good_rows(tmp_path, header, kept, dropped):
    (tmp_path / "a.csv").write_text(f"{header}\n1,{kept}\n2,{kept}\n3,{dropped}\n")
    (source,) = read(tmp_path).values()
    assert source.value.tolist() == [5, 5] and sum(source.dropped.values()) == 1


@pytest.mark.parametrize("in_lists", [False, True])
def test_gaia_bands_side_by_side_are_used_together(tmp_path, in_lists):
    columns = {
        "g_transit_time": [1, 2],
        "g_transit_flux": [5, 6],
        "g_transit_flux_error": [1, 1],
        "bp_obs_time": [3, 4],
        "bp_flux": [7, 8],
        "bp_flux_error": [1, 1],
        "variability_flag_g_reject": [True, False],
    }
    rows = (
        {name: [str(values).lower()] for name, values in columns.items()} if in_lists else columns
    )
    pd.DataFrame(rows).assign(source_id=BIG).to_csv(tmp_path / "a.csv")
    expected = [2, 3, 4], [6, 7, 8], [1, 1, 1], [b"G", b"BP", b"BP"], {"flagged": 1}
    assert contents(tmp_path) == {str(BIG): expected}
    assert not read(tmp_path)[str(BIG)].problem


def test_99_is_a_non_detection_only_among_magnitudes(tmp_path):
    (tmp_path / "counts.dat").write_text("1 99\n2 100\n3 104\n")
    (tmp_path / "mags.dat").write_text("1 99\n2 15\n3 16\n")
    assert [len(source.time) for source in read(tmp_path).values()] == [2, 3]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"a": pd.DataFrame(LONG)}, "join the tables"),
        ([pd.DataFrame(LONG)], "join the tables"),
        ({"time": [1], "mag (g)": [2], "mag (r)": [3]}, "any of the columns"),
    ],
)
def test_what_is_not_one_table_of_one_brightness_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        read(table)


def test_a_dot_in_a_name_is_not_taken_for_a_nest():
    (source,) = read({"Obs.Time": [1], "Lim.Mag": [20], "Mag": [15], "Mag.Err": [0.1]}).values()
    assert source.columns == "time=Obs.Time, mag=Mag, error=Mag.Err"


def test_rows_of_lists_need_ids():
    lists = {"time": [[1.0], [2.0]], "mag": [[5.0], [6.0]]}
    with pytest.raises(InputError, match="--id"):
        read(lists)
    assert read(lists, combine=True)["0"].value.tolist() == [5, 6]


def test_columns_can_be_named_or_left_out():
    table = {"when": [1, 2], "counts": [5, 6], "counts_err": [1, 1], "mag": [0, 0]}
    (source,) = read(table, columns={"time": "when", "flux": "counts"}).values()
    assert source.columns == "time=when, flux=counts, error=counts_err"
    (source,) = read(table, columns={"time": 1, "flux": "counts", "error": None}).values()
    assert source.sigma is None
    with pytest.raises(InputError, match="--time"):
        read(table)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"id": [2.0**60] * 4}, "lost digits"),
        ({"id": ["4.05709E+18"] * 4}, "lost digits"),
        ({"gaia_id": [1, 1, 2, 2]}, "--id gaia_id"),
        ({"KIC number": [1, 1, 2, 2]}, "--id KIC number"),
    ],
)
def test_stars_are_never_merged_in_silence(columns, cause):
    with pytest.raises(InputError, match=cause):
        read({"time": [1, 2, 3, 4], "mag": [1, 2, 3, 4]} | columns)


def test_ztf_ids_at_one_position_are_one_star(tmp_path, monkeypatch):
    places = {30: (359.9999, 0.0), 4: (0.0001, 0.0), 5: (0.001, 0.0)}
    for oid, (ra, dec) in places.items():
        (tmp_path / f"{oid}.csv").write_text(f"oid,hjd,mag,ra,dec\n{oid},1,{oid},{ra},{dec}\n")
    for limit in 1 << 20, 0:
        monkeypatch.setattr(job, "MOST_BYTES_IN_MEMORY", limit)
        assert {k: sorted(s.value) for k, s in read(tmp_path).items()} == {"4": [4, 30], "5": [5]}
    assert list(read(tmp_path, columns={"id": "oid"})) == ["4", "5", "30"]


def test_a_folder_is_a_source_for_each_file(tmp_path):
    for name in "I/a.dat", "V/a.dat", "V/b.dat", ".hidden/c.dat":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1 15.0 0.1\n2 15.1 0.1\n")
    (tmp_path / "stars.csv").write_text("id,period\na,1.5\n")
    (tmp_path / "broken.parquet").write_text("truncated")
    found = read([tmp_path, tmp_path / "V" / "b.dat"])
    assert {k: len(s.time) for k, s in found.items()} == {
        "b": 2,
        "broken": 0,
        "I/a.dat": 2,
        "V/a.dat": 2,
    }
    assert "broken.parquet" in found["broken"].problem
    (both,) = read(str(tmp_path / "*" / "a.dat"), combine=True).values()
    assert len(set(both.band)) == 2


def test_files_that_measure_different_things_are_not_mixed(tmp_path):
    for name, header in {"a": "mjd,mag", "b": "hjd,mag", "c": "mjd,flux"}.items():
        (tmp_path / f"{name}.csv").write_text(f"id,{header}\n1,2,3\n")
    assert "different dates" in read(str(tmp_path / "[ab].csv"))["1"].problem
    assert "fluxes" in read(str(tmp_path / "[ac].csv"))["1"].problem


def test_hats_collections_and_hive_folders(tmp_path):
    for folder in "main", "main_5arcs":
        (leaf := tmp_path / "hats" / folder / "dataset" / "Norder=1" / "Dir=0").mkdir(parents=True)
        nested("struct of lists").write_parquet(leaf / "Npix=3.parquet")
        (leaf.parents[2] / "hats.properties").write_text("dataproduct_type=object\n")
        (leaf.parents[2] / "partition_info.csv").write_text("Norder,Npix\n1,3\n")
    (tmp_path / "hats" / "collection.properties").write_text("hats_primary_table_url=main\n")
    assert contents(tmp_path / "hats") == EXPECTED
    pq.write_to_dataset(pa.table(LONG), tmp_path / "hive", partition_cols=["id", "band"])
    assert contents(tmp_path / "hive") == EXPECTED


@given(st.lists(st.integers(0, 2**64), min_size=2))
def test_keys_sort_as_numbers(numbers):
    assert sorted(numbers, key=lambda number: key_of(str(number))) == sorted(numbers)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_catalogue_larger_than_a_run_loses_nothing(
    tmp_path, monkeypatch, simulate, suffix, shuffled
):
    monkeypatch.setattr(job, "MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(runs, "RUN_ROWS", 1500)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 50_000)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 30_000)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 500)
    frame = simulate([f"{k:0{k % 30}}" for k in range(400)])
    frame = frame.sample(frac=1, random_state=0) if shuffled else frame
    path = tmp_path / f"all.{suffix}"
    frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(
        path, row_group_size=700
    )
    with open_catalogue(path, make_selection(), Pool(1), False) as catalogue:
        sizes = [len(partition.read().rows) for partition in catalogue.partitions]
        found = [(source.id, source.time.tolist()) for source in catalogue.sources()]
    assert len(sizes) > 5 and max(sizes) < 2500
    assert sorted(found) == [(name, rows.time.tolist()) for name, rows in frame.groupby("id")]


def test_the_ztf_release_has_a_source_for_each_object(data):
    path = data / "formats" / "ztf-release.parquet"
    expected, found = pd.read_parquet(path), read(path)
    assert list(found) == [str(name) for name in sorted(expected.objectid)]
    used = sum(len(source.time) for source in found.values())
    assert used == (np.concatenate(expected.catflags.tolist()) == 0).sum()
