"""Each survey's own columns, flags and clock, alone and combined."""

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from numpy.testing import assert_allclose

from misspec import InputError, find_periods
from misspec.survey.job import open_catalogue
from misspec.survey.partition import make_selection
from misspec.survey.pool import Pool


def read(source, **reading):
    with open_catalogue(source, make_selection(**reading), Pool(1), False) as catalogue:
        return list(catalogue.sources())


@pytest.mark.parametrize(
    ("header", "kept", "dropped", "reason"),
    [
        ("jd,mag,uncert,fainterThan", "5,.1,0", "5,.1,1", "non-detection"),
        ("#,target,auid,jd,mag,fainterthan", "X,B,1,5,False", "X,B,1,5,True", "non-detection"),
        ("JD,Magnitude,Validation Flag", "5,Z", "5,T", "flagged"),
        ("JD,Magnitude,Validation Flag", "5,G", "5,D", "flagged"),
        ("JD,Magnitude", "5", "5.2:", "missing"),
        ("time,flux,sap_flux,quality,sap_quality", "5,4,128,128", "5,4,2,2", "flagged"),
        ("expMidptMJD,psfDiffFlux,psfDiffFlux_flag,psfFlux_flag", "5,0,1", "5,1,0", "flagged"),
        (
            "expMidptMJD,psfFlux,psfDiffFlux_flag,pixelFlags_saturatedCenter",
            "5,1,0",
            "5,0,1",
            "flagged",
        ),
        ("obsTime,psfFlux,psfQfPerfect", "5,0.99", "5,0.5", "flagged"),
        ("jd,forcediffimflux,zpdiff,scisigpix", "50,26.4,9", "50,26.4,30", "flagged"),
        ("mjd,w1mpro,w1sigmpro,qual_frame", "5,.1,10", "5,.1,0", "flagged"),
        ("mjd,w1mpro,w1sigmpro,moon_masked", "5,.1,0011", "5,.1,1000", "flagged"),
        ("mjd,w1mpro,w1sigmpro", "5,.1", "5,null", "non-detection"),
        ("bjd,vrad,svrad", "5,.1", "NaN,.1", "missing"),
    ],
)
def test_each_survey_gives_its_good_rows(tmp_path, header, kept, dropped, reason):
    (tmp_path / "a.csv").write_text(f"{header}\n1,{kept}\n2,{kept}\n3,{dropped}\n")
    (source,) = read(tmp_path)
    assert_allclose(source.value, [5, 5])
    assert source.dropped == {reason: 1}


def test_an_alert_is_a_signed_flux():
    alerts = {"jd": [1, 2, 3], "magpsf": [18.9] * 3, "sigmapsf": [0.1] * 3}
    for signs in ["t", "f", "1"], [1, -1, 1], [True, False, True], ["1.0", "-1.0", "1.0"]:
        (source,) = read(alerts | {"isdiffpos": signs})
        assert_allclose([source.value, source.sigma], [[100, -100, 100], [9.21] * 3], rtol=1e-4)
        assert source.flux


def test_forced_photometry_as_ztf_sends_it(tmp_path):
    names = "index, field, filter, pid, zpdiff, jd, rfid, forcediffimflux, "
    names += "forcediffimfluxunc, procstatus"
    rows = [
        f" {k} 600 ZTF_g {k} 26.4 245900{k}.5 {7 + k // 3} {k}0 10 {'56,57' if k == 2 else 0}"
        for k in range(6)
    ]
    (tmp_path / "lc.txt").write_text("\n".join(["# Order:", "#", f" {names}", "#", *rows, "# ---"]))
    (source,) = read(tmp_path)
    assert_allclose(source.value, range(6))
    assert source.band.tolist() == [b"g"] * 3 + [b"g (8)"] * 3


def test_neowise_is_one_star_in_two_bands():
    columns = {"source_id": ["a-1", "b-7"], "mjd": [57000, 57001], "w1mpro": [9, 8]}
    (source,) = read(columns | {"w1sigmpro": [1, 1], "w2mpro": [7, 6], "w2sigmpro": [1, 1]})
    assert source.value.tolist() == [9, 8, 7, 6] and set(source.band) == {b"W1", b"W2"}


def test_public_files_need_no_options(data):
    (velocities,) = read(data / "series" / "hd164922.txt")
    assert set(velocities.band) == {b"k", b"j", b"a"} and velocities.sigma is not None
    (k2,) = read(data / "formats" / "k2sff.txt")
    assert k2.flux and k2.time[0] == 2560.702972416


def test_a_few_error_bars_discard_no_rows():
    errors = np.where(np.arange(13_762) < 11, 0.1, np.nan)
    (source,) = read({"jd": np.arange(13_762), "mag": np.ones(13_762), "magerr": errors})
    assert len(source.time) == 13_762 and source.sigma is None and "only 11" in source.columns


def test_rows_without_a_band_are_a_band():
    (source,) = read({"jd": [1, 2, 3], "mag": [1, 2, 3], "band": ["V", None, None]})
    assert source.band.tolist() == [b"V", b"none", b"none"]


def test_an_aavso_download_with_a_quote_and_a_short_row(tmp_path):
    rows = [f"245900{k}.5,9.{k},V,,RR LYR" for k in range(8)]
    rows[2], rows[5] = rows[2].replace(",,", r',"8\" SCT, hazy",'), "2459005.5,9"
    (tmp_path / "a.txt").write_text("\n".join(["JD,Magnitude,Band,Comments,Star Name", *rows]))
    (source,) = read(tmp_path)
    assert (source.id, len(source.time), source.dropped) == ("RR LYR", 7, {"missing": 1})


def test_a_julian_date_is_preferred_to_what_may_be_no_date():
    dates, mags = {"JD": [2458000.5, 2458001.5]}, {"mag": [1, 2]}
    aavso = {"HJD": [None, 2458001.503], "Observer Code": ["A", "B"]}
    for other in {"time (s)": [60, 90]}, aavso:
        assert read(other | dates | mags)[0].time.tolist() == dates["JD"]


@pytest.mark.parametrize(("coarse", "fine"), [("date", "time"), ("month", "day"), ("year", "t")])
def test_times_that_start_again_are_not_taken_for_whole_ones(coarse, fine):
    table = {coarse: [1, 1, 2, 2, 3, 3], "y": range(6)}
    with pytest.raises(InputError, match=f"'{fine}' starts again with each '{coarse}'"):
        read(table | {fine: [1, 9, 2, 8, 1, 7]})
    assert read(table | {fine: [1, 9, 2, 8, 1, 7]}, columns={"time": fine})[0].time[2] == 2
    assert read(table | {fine: [1, 9, 12, 18, 21, 27]})[0].time[2] == 12


@pytest.mark.parametrize(("other", "joined"), [(58000.5, False), (10100.5, True)])
def test_reduced_dates_of_one_name_may_count_from_different_days(tmp_path, other, joined):
    for name, time in ("a", 9900.5), ("b", other):
        (tmp_path / f"{name}.csv").write_text(f"HJD,mag\n{time},15\n")
    assert ("different dates" not in read(tmp_path, combine=True)[0].problem) == joined


def test_kepler_and_tess_share_one_time_axis(tmp_path):
    for name, zero, season in ("kepler", 2454833, "QUARTER"), ("tess", 2457000, "SECTOR"):
        part = fits.table_to_hdu(Table({"TIME": [1.0, 2], "SAP_FLUX": [5.0, 6]}))
        part.header.update({"BJDREFI": zero, "BJDREFF": 0.0, season: 1})
        part.writeto(tmp_path / f"{name}.fits")
    assert read(tmp_path / "tess.fits")[0].time.tolist() == [1, 2]
    (source,) = read(tmp_path, combine=True)
    assert source.time.tolist() == [2454834, 2454835, 2457001, 2457002] and not source.problem


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("MJD", 58000),
        ("HJD - 2450000", 8000.5),
        ("HJD (-2400000.5)", 58000),
        ("btjd", 1000.5),
        ("time", 2458000.5),
        ("date", "2017-09-04"),
    ],
)
def test_times_carry_their_origin(tmp_path, name, time):
    (tmp_path / "a.csv").write_text("JD,mag\n2458000.5,1\n")
    (tmp_path / "b.csv").write_text(f"{name},mag\n{time},1\n")
    (source,) = read(tmp_path, combine=True)
    assert source.time.tolist() == [2458000.5] * 2 and not source.problem


def test_a_clock_takes_its_day_from_the_dates_beside_it(tmp_path):
    (tmp_path / "a.csv").write_text("Date,Time,mag\n31/12/1969,18:00,1\n01/01/1970,06:00,2\n")
    assert read(tmp_path)[0].time.tolist() == [-0.25, 0.25]


def test_a_row_that_is_commented_out_is_left_out(tmp_path):
    (tmp_path / "a.csv").write_text("ra,dec,t,mag\n73.5,3,1,5\n#73.5,3,2,6\n73.5,3,3,7\n")
    assert read(tmp_path)[0].value.tolist() == [5, 7]


def test_a_reduced_date_that_does_not_say_so_is_not_joined(tmp_path):
    (tmp_path / "a.csv").write_text("HJD,mag\n2458000.5,1\n")
    (tmp_path / "b.csv").write_text("HJD,mag\n8000.5,1\n")
    assert "HJD-2450000" in read(tmp_path, combine=True)[0].problem


def test_instruments_have_their_own_zero_points(tmp_path, simulate):
    star = simulate([1], 60).assign(time=lambda rows: rows.time + 2458000)
    ztf = {"hjd": star.time, "mag": star.mag, "magerr": 0.05, "filtercode": "zg"}
    asassn = {"HJD": star.time, "mag": star.mag + 5, "mag_err": 0.05, "Filter": "g"}
    pd.DataFrame(ztf)[:30].to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame(asassn)[30:].to_csv(tmp_path / "b.csv", index=False)
    assert read(tmp_path, combine=True)[0].band.tolist() == [b"g"] * 30 + [b"g (2)"] * 30
    found = find_periods(tmp_path, combine=True, period_range=(0.45, 0.75))
    assert found.period[0] == pytest.approx(star.truth[0], rel=1e-4)


def test_catalinas_telescopes_see_one_star():
    ids, ra = [1132023090438, 2132011000007, 1132023090439], [73.5, 73.5005, 73.51]
    star, other = read({"MasterID": ids, "Mag": [1, 2, 3], "RA": ra, "Dec": [33] * 3, "MJD": ids})
    assert star.band.tolist() == [b"1", b"2"] and (star.ra, star.dec, other.ra) == (73.5, 33, 73.51)


@pytest.mark.parametrize("suffix", ["fits", "ecsv"])
def test_a_time_that_astropy_wrote(tmp_path, suffix):
    times = Time([58000.25, 58001.75], format="mjd")
    Table({"time": times, "mag": [1.0, 2]}).write(path := tmp_path / f"a.{suffix}")
    assert read(path)[0].time.tolist() == [58000.25, 58001.75]


def test_a_second_table_is_pointed_out(tmp_path):
    tables = {"LOG": {"note": [1]}, "G": {"t": [1], "mag": [5]}, "R": {"t": [1], "mag": [6]}}
    parts = [fits.BinTableHDU(Table(columns), name=name) for name, columns in tables.items()]
    fits.HDUList([fits.PrimaryHDU(), *parts]).writeto(path := tmp_path / "a.fits")
    with pytest.warns(UserWarning, match="'G' and not 'R'"):
        find_periods(path)
    assert read(path, sheet="R")[0].value.tolist() == [6]


def test_two_nested_light_curves_need_a_choice():
    one, other = [{"mjd": [1.0, 2], "mag": [5.0, 6]}], [{"mjd": [3.0], "flux": [7.0]}]
    table = {"id": [1], "ztf": one, "forced": other, "visits": [{"mjd": [9.0]}]}
    with pytest.raises(InputError, match=r"2 light curves.*--time ztf\.mjd or --time forced\.mjd"):
        read(table)
    assert read(table, columns={"time": "forced.mjd"})[0].value.tolist() == [7]
    assert read(table, columns={"mag": "ztf.mag"})[0].time.tolist() == [1, 2]
