"""A table as people save or type it gives the clean numbers, or a message that names the cause."""

import gzip
import io
from unittest import mock

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from misspec.errors import InputError
from misspec.io.tables import delimited
from misspec.io.tables.delimited import text_table
from misspec.io.tables.files import Dialect, open_table
from misspec.io.tables.variables import match_names, read_variables

CLEAN = "t,y\n0.5,1234.5\n1.25,-2\n3,0.125\n"
EXPECTED = {"t": [0.5, 1.25, 3], "y": [1234.5, -2, 0.125]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def numbers_in(table, names):
    columns = {name: table.column(name) for name in names}
    numbers, _ = read_variables(table, list(columns.values()), [])
    return {name: numbers[column].tolist() for name, column in columns.items()}


def read(content, names="ty", decimal=None):
    return numbers_in(text_table(io.BytesIO(content.encode()), decimal), names)


SPELLINGS = {
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  t      y\n  0.5    1234.5\n 1.25\t-2\n 3 0.125",
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": 't,y\n"0,5","1234,5"\n"1,25",-2\n3,"0,125"\n',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\N{NO-BREAK SPACE}234"),
    "swiss": CLEAN.replace(",", ";").replace("1234", "1\N{RIGHT SINGLE QUOTATION MARK}234"),
    "percent": "t;y\n0,5;1234,5 %\n1,25;-2 %\n3;0,125 %\n",
    "units in cells": "t,y\n0.5 s,1234.5\n1.25 s,-2\n3 s,0.125\n",
    "names on two lines": CLEAN.replace("t,y", '"t\n(s)","y\n(mV)"'),
    "closing rows": "well,t,y\nA,0.5,1234.5\nB,1.25,-2\nC,3,0.125\nMittelwert,1,4\nSEM,1,2\n",
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "fortran": CLEAN.replace("1234.5", "1.2345D+03"),
    "title": "SortedRun 7, 2024\n\n" + CLEAN,
    "export details": "Operator,Ann\nRate,100\n" + CLEAN,
    "excel separator": "sep=;\n" + EUROPEAN,
    "units in names": CLEAN.replace("t,y", "t (s),y [mV]"),
    "units in aligned names": CLEAN.replace("t,y", "t (s),y [mV]").replace(",", " "),
    "units row": CLEAN.replace("t,y", "t,y\ns,mV"),
    "underlined": CLEAN.replace("t,y", "t,y\ns,mV\n---,-").replace(",", " "),
    "group row": "Input,Output\n" + CLEAN,
    "capitals": CLEAN.upper(),
    "commented header": "# A run\n# t y\n" + CLEAN[4:].replace(",", " "),
    "comments and gaps": CLEAN.replace("\n3", "\n\n,\n#2,9\n  \n3") + ",\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "joined files": CLEAN.replace("\n3", "\nt,y\n3"),
    "joined from excel": "\ufeff" + CLEAN.replace("\n3", '\n\ufeff"t","y"\n3'),
    "totals": CLEAN + "Total,1232.625\nMean,410.875\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "index column": ",t,y\n0,0.5,1234.5\n1,1.25,-2\n2,3,0.125\n",
    "numbered columns": "t,y,10,20\n0.5,1234.5,1,1\n1.25,-2,1,1\n3,0.125,1,1\n",
    "notes": 't,y,note\n0.5,1234.5,"a, b; c"\n1.25,-2,"two\nlines"\n3,0.125,\n',
}


@pytest.mark.parametrize("block", [1 << 20, 64])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_clean_numbers(spelling, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    assert read(SPELLINGS[spelling]) == EXPECTED


@pytest.mark.parametrize(
    "mark", ["", "NA", "n/a", "NaN", "-", "#N/A", "#DIV/0!", "#NV", "#¡NUM!", "null"]
)
@pytest.mark.parametrize("row", range(3))
def test_missing_marks_keep_their_row(mark, row):
    cells = ["1", "2", "3"]
    cells[row] = mark
    found = read("t,y\n" + "".join(f"{cell},{k}.5\n" for k, cell in enumerate(cells)))
    assert_array_equal(found["t"], np.where(np.arange(3) == row, np.nan, [1, 2, 3]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("t,y\n", "no rows"),
        (CLEAN.replace("1234.5", "about 5"), "'about 5', in data row 1 of column 'y'"),
        (CLEAN.replace("-2", "<2"), "'<2', in data row 2"),
        (CLEAN.replace("-2", "10\N{SUPERSCRIPT THREE}"), "is not a number"),
        (CLEAN + "4\n5,6\n", "'4' has 1 cells"),
        ("t,y\n0,5,1,5\n1,5,2,5\n", "does not name the 4 columns"),
        ("t;y\n1;1,234\n2;5,678\n", "--decimal"),
        ("t;y\n0,5;1.234\n1,5;987\n", "--decimal"),
        ("t;y\n1;1.234\n2;987\n", "--decimal"),
        ("t,y\n1 nM,1\n2 uM,2\n", "'1 nM'"),
        ("t,y\n1 nM,1\n0,1\n2,2\n", "'1 nM'"),
        ('t,y,note\n1,2,"big\n3,4,ok\n5,6,ok\n', "quote before 'big'"),
        ("t;y\n1;1,5\n2;2,5\n3;3.5\n", "'3.5'"),
        ("t,y,y\n1,2,3\n4,5,6\n", "any of the columns"),
        ("t,y\n01/02/2024,1\n03/04/2024,2\n", "day or the month first"),
        ("t\0,\0y\0", "not UTF-8"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


ROWS = ["7,{},2.5", "NA,{},NA", '"a,b",{},-1e3', "x,{}, 4 ", "x,{},", ",{},inf", "x,{},n.d."]
OTHER_LINES = ["", ",,", "# a,1,2", "g,t,y", '"two\nlines",1,2', "x,NA,NA", 'x,1,"1,234.5"']


@given(
    st.lists(st.sampled_from(ROWS * 3 + OTHER_LINES), min_size=20), st.sampled_from(["\n", "\r\n"])
)
def test_the_fast_route_reads_as_the_careful_one(lines, end):
    rows = ["g,t,y", *["x,1.5,2.5"] * 12, *(line.format(k) for k, line in enumerate(lines))]
    content = end.join([*rows, *["x,1.5,2.5"] * 12]).encode()
    found = []
    for block in 100, 1 << 20:
        with mock.patch.object(delimited, "BLOCK_BYTES", block):
            numbers, labels = read_variables(text_table(io.BytesIO(content)), ["t", "y"], ["g"])
        found.append([numbers, labels["g"].codes, labels["g"].names])
    np.testing.assert_equal(*found)


def test_tables_under_one_header_are_joined_with_a_note():
    table = text_table(io.BytesIO((CLEAN * 2).encode()))
    assert numbers_in(table, "t")["t"] == EXPECTED["t"] * 2 and "header" in table.notes[0]


def test_the_user_settles_the_decimal_mark():
    doubtful = "t;y\n1;1,234\n2;5,678\n"
    assert read(doubtful, decimal=",")["y"] == [1.234, 5.678]
    assert read(doubtful, decimal=".")["y"] == [1234, 5678]


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-31", "2024-02-02T12:00"),
        ("2024-01-31T02:00+02:00", "2024-02-02 12:00:00Z"),
        ("31/01/2024", "02/02/2024 12:00"),
        ("1/31/2024", "2/2/2024 12:00 PM"),
        ("31.01.2024", "02.02.2024 12:00"),
        ("31 Jan 2024", "2 Feb 2024 12:00"),
    ],
)
def test_dates_count_days_from_the_earliest(dates):
    assert read("t,y\n{},1\n{},2\n".format(*dates))["t"] == [0, 2.5]


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from([",", ";", "\t", " ", "|", ", "]),
)
def test_floats_survive_exactly(rows, separator):
    content = "".join(f"{t}{separator}{y}\n" for t, y in [("t", "y"), *rows])
    assert read(content) == {"t": [t for t, _ in rows], "y": [y for _, y in rows]}


@given(st.text('t y,;"\n\t#1.5-e'))
def test_any_text_is_read_or_refused(content):
    try:
        found = read("t,y\n" + content)
    except InputError:
        return
    assert len(found["t"]) == len(found["y"]) > 0


def test_labels_stay_text_across_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20)
    table = text_table(io.BytesIO(b"g,y\n007,1\n7,2\nNA,3\n,4\n007,5\nTotal,6\nTotal,7\n"))
    labels = read_variables(table, ["y"], ["g"])[1]["g"]
    assert labels.names == ["007", "7", "NA", "Total"]
    assert labels.codes.tolist() == [0, 1, 2, -1, 0, 3, 3]


def test_labels_that_look_alike_are_pointed_out():
    table = text_table(io.BytesIO(b"g,y\nControl,1\ncontrol.,2\n"))
    assert len(read_variables(table, ["y"], ["g"])[1]["g"].names) == 2
    assert "'Control' and 'control.'" in table.notes[0]


@pytest.mark.parametrize(
    ("header", "model", "inputs"),
    [
        ("t,A,y", "a t", {"t": "t"}),
        ("t,y,z", "A t T", {"t": "t"}),
        ("T,U,Y", "a t u", {"t": "T", "u": "U"}),
        ("Time (s),y,z", "a time", {"time": "Time (s)"}),
    ],
)
def test_case_tells_parameters_from_columns(header, model, inputs):
    table = text_table(io.BytesIO(f"{header}\n1,2,3\n".encode()))
    found = match_names(table, ["y"], model.split(), [])
    del found["y"]
    assert found == inputs


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.CSV", CLEAN.encode("utf-8-sig")),
        ("windows.csv", CLEAN.replace("y", "y (°C)").encode("cp1252")),
        ("packed.csv.gz", gzip.compress(CLEAN.encode())),
    ],
)
def test_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with open_table(tmp_path / name, Dialect()) as table:
        assert numbers_in(table, "ty") == EXPECTED


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx", "fits", "xml", "tbl", "ecsv"])
def test_a_corrupt_file_is_named(tmp_path, suffix):
    (path := tmp_path / f"broken.{suffix}").write_bytes(b"not what it says\n" * 9)
    with pytest.raises(InputError, match=r"^broken"), open_table(path, Dialect()):
        pass


def test_a_workbook_gives_its_first_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Measured on a Monday"])
    for name, scale in ("first", 1), ("second", 2):
        sheet = book.create_sheet(name)
        for row in [("A title",), (), ("t", "y"), *zip(*EXPECTED.values(), strict=True)]:
            sheet.append(
                [None, *(cell * scale if cell in (0.5, 1.25, 3) else cell for cell in row)]
            )
    book.save(path := tmp_path / "book.xlsx")
    with open_table(path, Dialect()) as table:
        assert numbers_in(table, "ty") == EXPECTED
        assert "'first'" in table.notes[0]
    with open_table(path, Dialect(sheet="second")) as table:
        assert numbers_in(table, "t") == {"t": [1, 2.5, 6]}
