"""Inputs on a server of our own on loopback, and catalogues of LSDB."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import fsspec
import numpy as np
import pytest
from astropy.table import Table
from pandas.testing import assert_frame_equal

import misspec

NARROW = {"period_range": (0.45, 0.75), "workers": 1}


class Server(SimpleHTTPRequestHandler):
    """Python's own file server, which sends no ranges, and the little of S3 that reading needs."""

    def send_head(self):
        url, root = urlsplit(self.path), Path(self.directory)
        if not url.path.startswith("/bucket"):
            return super().send_head()
        status, path = 200, root / url.path.removeprefix("/bucket").lstrip("/")
        if "list-type" in url.query:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            keys = {file.relative_to(root).as_posix(): file for file in root.rglob("*.*")}
            entry = "<Contents><Key>{}</Key><Size>{}</Size></Contents>"
            found = [entry.format(k, keys[k].stat().st_size) for k in keys if k.startswith(prefix)]
            count = f"<KeyCount>{len(found)}</KeyCount>"
            body = f"<ListBucketResult>{count}{''.join(found)}</ListBucketResult>".encode()
        elif path.is_file():
            first, _, last = self.headers.get("Range", "=0-").partition("=")[2].partition("-")
            body = path.read_bytes()[int(first) : int(last) + 1 if last else None]
        else:
            status, body = 404, b""
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return BytesIO(body)

    def end_headers(self):
        if self.path.endswith(".gz") and not self.path.startswith("/bucket"):
            self.send_header("Content-Encoding", "gzip")
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def served(simulate, tmp_path, monkeypatch):
    """The address of a folder with a star in each of four formats, and their results."""
    (folder := tmp_path / "stars").mkdir()
    simulate([1]).to_csv(folder / "a.csv.gz")
    simulate([2]).to_parquet(folder / "b.parquet")
    simulate([3]).to_csv(folder / "c.csv.zip")
    Table.from_pandas(simulate([4])).write(folder / "d.fits")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Server, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", misspec.find_periods(folder, **NARROW)
        server.shutdown()


def test_http(served, tmp_path):
    address, expected = served
    assert_frame_equal(misspec.find_periods(f"{address}/stars/", **NARROW), expected)
    signed = f"{address}/stars/a.csv.gz?signature=secret::1"
    record = misspec.write_periods(signed, tmp_path / "out.csv", **NARROW)
    assert misspec.load_periods(tmp_path / "out.csv").period[0] == expected.period[0]
    assert misspec.write_periods(signed, tmp_path / "out.csv", **NARROW) == record
    with pytest.raises(misspec.InputError, match=r"cannot find 'z\.csv'") as refusal:
        misspec.find_periods(f"{address}/z.csv?signature=secret")
    assert "secret" not in f"{record} {refusal.value}"


def test_s3(served, monkeypatch):
    pytest.importorskip("s3fs", reason="needs s3fs, from the remote extra")
    address, expected = served
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setitem(
        fsspec.config.conf, "s3", {"endpoint_url": address, "key": "a", "secret": "b"}
    )
    assert_frame_equal(misspec.find_periods("s3://bucket/stars", **NARROW), expected)
    assert misspec.find_periods("s3://bucket/stars/*.parquet", **NARROW).id.tolist() == [2]


@pytest.mark.parametrize("names", [("ra", "dec"), ("objra", "objdec")])
def test_lsdb(simulate, tmp_path, names):
    lsdb = pytest.importorskip("lsdb", reason="needs LSDB, from the test extra")
    frame = simulate(range(12))
    expected = misspec.find_periods(frame, **NARROW)
    stars = frame.groupby("id")[["time", "mag", "magerr"]].agg(list).reset_index()
    stars[names[0]], stars[names[1]] = np.linspace(300, 10, 12), np.linspace(-50, 50, 12)
    catalogue = lsdb.from_dataframe(
        stars, ra_column=names[0], dec_column=names[1], margin_threshold=None
    )
    catalogue = catalogue.nest_lists(list_columns=["time", "mag", "magerr"], name="lc")
    catalogue.write_catalog(tmp_path / "hats")
    for file in (tmp_path / "hats").rglob("Npix=*.parquet"):
        file.rename(file.with_suffix(".parq"))
    for file in (tmp_path / "hats").glob("*/*properties"):
        file.write_text(file.read_text().replace("suffix=.parquet", "suffix=.parq"))
    catalogue = lsdb.open_catalog(tmp_path / "hats")
    expected = expected.assign(ra=stars[names[0]], dec=stars[names[1]]).drop(columns="columns")
    for source in catalogue, tmp_path / "hats":
        found = misspec.find_periods(source, **NARROW)
        assert_frame_equal(found.drop(columns="columns"), expected)
    lazy = catalogue.map_partitions(misspec.PeriodFinder(period_range=(0.45, 0.75)))
    for periods in lazy, lsdb.from_dataframe(found):
        matched = periods.crossmatch(catalogue, suffixes=("", "_star"), suffix_method="all_columns")
        matched = matched.compute().sort_values("id")
        assert matched.id_star.tolist() == matched.id.tolist() == [*range(12)]
        assert matched.period.tolist() == expected.period.tolist()


def test_a_dask_frame_may_split_its_sources(simulate):
    import dask.dataframe as dd

    frame = simulate([1, 2, 3])
    found = misspec.find_periods(dd.from_pandas(frame, chunksize=40), **NARROW)
    assert_frame_equal(found, misspec.find_periods(frame, **NARROW))
