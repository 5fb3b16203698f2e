"""A table as people save or type it gives the clean numbers, or a message that names the cause."""

import gzip
import io
import zipfile
from unittest import mock

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from misspec.errors import InputError
from misspec.io.tables import delimited
from misspec.io.tables.delimited import decoded, text_table
from misspec.io.tables.files import open_table
from misspec.io.tables.locations import find_file
from misspec.io.tables.notation import Dialect
from misspec.io.tables.variables import match_names, read_variables

CLEAN = "t,y\n0.5,1234.5\n1.25,-2\n3,0.125\n"
EXPECTED = {"t": [0.5, 1.25, 3], "y": [1234.5, -2, 0.125]}
LABELLED = "g,t,y\nA,0.5,1234.5\nB,1.25,-2\nC,3,0.125\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def numbers_in(table, names):
    columns = {name: table.column(name) for name in names}
    numbers, _ = read_variables(table, list(columns.values()), [])
    return {name: numbers[column].tolist() for name, column in columns.items()}


def table_in(content, names="", **dialect):
    text = decoded(io.BytesIO(content if type(content) is bytes else content.encode()), None)
    return text_table(text, Dialect(**dialect), [[name] for name in names])


def read(content, names="ty", **dialect):
    return numbers_in(table_in(content, names, **dialect), names)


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
    "title": "Run 7, 2024\n\n" + CLEAN,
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
    "an open quote": 't,y,note\n0.5,1234.5,"big\n1.25,-2,ok\n3,0.125,ok\n',
    "escaped quotes": 't,note,y\n0.5,"a 5\\" lens, f/8",1234.5\n1.25,,-2\n3,"\\"x\\"",0.125\n',
    "units in every cell": "t,y\n0.5 s,1234.5 mV\n1.25 s,-2 mV\n3 s,0.125 mV\n",
    "a note below": CLEAN + "\nNote: run 2, of 3, was repeated\n",
    "statistics below": CLEAN + "\nAverage,400\nStd Dev,3\nN,3\n",
    "labelled statistics": "g,t,y\nA,0.5,1234.5\nB,1.25,-2\nC,3,0.125\n\nMean,1,4\nN,3,3\n",
    "another table below": CLEAN + "\nfrom,to\n1,2\n3,4\n",
    "results below": CLEAN + "\nn = 3\nR2,0.99\n",
    "another table above": "Start,End\n2024-01-01,2024-02-01\n\n" + CLEAN,
    "a second run": CLEAN.replace("\n3", "\n\nSecond run\n3"),
    "aligned by tabs": CLEAN.replace(",", "\t\t").replace("5\t\t-", "5\t-"),
    "three headers": CLEAN.replace("t,y", "t,y\ns,cps\nAvg,Smp"),
    "a logger's headers": CLEAN.replace("t,y", "Logger,Site\nt,y\nAvg,Smp"),
    "remarks in a few rows": CLEAN.replace("t,y", "t,y,note").replace("-2", "-2,odd, I think"),
    "remarks with no heading": CLEAN.replace("-2", "-2,odd"),
    "remarks between spaces": CLEAN.replace("-2", "-2,# odd one").replace(",", " "),
    "a remark between rows": CLEAN.replace("\n3", "\nlamp changed here\n3"),
    "row names from R": '"t" "y"\n"1" 0.5 1234.5\n"2" 1.25 -2\n"5" 3 0.125\n',
    "printed by pandas": "      t       y\n0  0.50  1234.5\n1  1.25      -2\n2  3.00   0.125\n",
    "commas in names only": " t, y\n#\n" + CLEAN[4:].replace(",", " ") + "# ---\n",
    "units with no space": "t,y\n0.5s,1234.5°C\n1.25s,-2°C\n3s,0.125°C\n",
    "currency": 't,y\n0.5,"$1,234.5"\n1.25,-$2\n3,$0.125\n',
    "a dash for minus": CLEAN.replace("-", "\N{EN DASH}"),
    "a mean labelled beside it": CLEAN.replace("\n", ",\n") + "1.58,410.9,<- mean\n",
    "results beside and below": CLEAN.replace("\n", ",,\n") + ",,slope,2.5\n",
    "a qualified mean": LABELLED + "Overall mean (n=3),1,4\nSlope,2,2\n",
    "a mean, then emptied rows": LABELLED + "Mean,1,4\n" + ",,\n" * 200,
    "a subtotal between rows": LABELLED.replace("\nC", "\nA Total,1.75,1232.5\nC"),
    "statistics on top": LABELLED.replace("\nA", "\nMean,1,4\nSD,1,2\nA"),
    "a titled table below": CLEAN + "\nPeaks\nn,at,height\n1,2,3\n4,5,6\n",
    "aligned names with spaces": "Sample name  t  y\n" + LABELLED[6:].replace(",", " "),
    "notes": 't,y,note\n0.5,1234.5,"a, b; c"\n1.25,-2,"two\nlines"\n3,0.125,\n',
}


@pytest.mark.parametrize("block", [1 << 20, 64])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_clean_numbers(spelling, block, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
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
        (CLEAN + "4\n5\n6\n7,8\n", "3 rows, such as '4'"),
        ("t,y\n0,5,1,5\n1,5,2,5\n", "does not name the 4 columns"),
        ("t;y\n1;1,234\n2;5,678\n", "--decimal"),
        ("t;y\n1;1,234nM\n2;5,678nM\n", "--decimal"),
        ("t\ty\n1\t1.234\n2\t987\n", "--decimal"),
        ("t;y\n1;1.234\n2;987\n", "--decimal"),
        ("t,y\n1 nM,1\n2 uM,2\n", "'1 nM'"),
        ("t,y\n1 nM,1\n0,1\n2,2\n", "'1 nM'"),
        ("t,y\n24-01-13,1\n24-01-14,2\n", "--date-order dmy or ymd"),
        ("t,y\n31/01/2024,1\n30/01/2024,2\n01/29/2024,3\n", "'01/29/2024'.*not a date"),
        ("t,y\n" + "".join(f"{hour % 24}:30,1\n" for hour in range(18, 28)), "midnight"),
        ("t,y\n23:00,1\n23:30,1\n00:00,1\n00:30,1\n", "midnight"),
        ("t,y\n11:30,1\n12:30,1\n1:30,1\n", "noon"),
        ("t,y\n12/31/48,1\n12/31/49,1\n12/31/50,1\n", "century"),
        ("t,y\n1-Jan,1\n2-Jan,2\n", "'1-Jan'"),
        ("t;y\n1;1,5\n2;2,5\n3;3.5\n", "'3.5'"),
        ("t,y,y\n1,2,3\n4,5,6\n", "any of the columns"),
        ("t,y\n01/02/2024,1\n03/04/2024,2\n", "day or the month first"),
        (bytes(range(256)), "neither text"),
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
        with mock.patch.object(delimited, "BLOCK_CHARACTERS", block):
            numbers, labels = read_variables(table_in(content), ["t", "y"], ["g"])
        found.append([numbers, labels["g"].codes, labels["g"].names])
    np.testing.assert_equal(*found)


def test_a_long_run_of_comments_may_come_first():
    assert read("# gain = 2\n" * 700 + "@ s0 legend\n" + CLEAN) == EXPECTED


@pytest.mark.parametrize("kinds", [["Low", "Average", "High"], [*"abcdefgh", *["Average"] * 2]])
def test_average_may_be_a_kind_of_data(kinds):
    rows = "".join(f"{kind},1,2\n" for kind in kinds * 3)
    assert len(read(f"quality,t,y\n{rows}")["t"]) == 3 * len(kinds)


def test_tables_under_one_header_are_joined_with_a_note():
    table = table_in((CLEAN * 2).encode())
    assert numbers_in(table, "t")["t"] == EXPECTED["t"] * 2 and "header" in table.omissions[0]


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
        ("1/31/24", "2/2/24 12:00"),
        ("31.12.99", "2.1.00 12:00"),
        ("31-Jan-24", "02-Feb-24 12:00"),
        ('"Jan 31, 2024"', '"February 2nd, 2024 12:00 PM"'),
        ('"Wed, 31 Jan 2024 00:00:00 GMT"', "Fri Feb  2 12:00:00 2024"),
        ("2024/1/31", "2024/2/2 12:00"),
        ("12/31/68", "1/2/69 12:00"),
        ("31-Dec-76", "2-Jan-77 12:00"),
        ('"Wed 01/31/2024"', '"Fri 02/02/2024 12:00"'),
        ("2024-03-30 01:00 GMT+1", "2024-04-01 14:00 GMT+2"),
        ("20240131T000000", "2024-02-02_12:00:00"),
        ("0:00", "60:00"),
        ("00:00:00", '"2 days, 12:00:00"'),
        ("0h 0min", "2d 12h"),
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
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20)
    table = table_in(b"g,y\n007,1\n7,2\nNA,3\n,4\n007,5\nTotal,6\nTotal,7\n")
    labels = read_variables(table, ["y"], ["g"])[1]["g"]
    assert labels.names == ["007", "7", "NA", "Total"]
    assert labels.codes.tolist() == [0, 1, 2, -1, 0, 3, 3]


def test_labels_that_look_alike_are_pointed_out():
    table = table_in(b"g,y\nControl,1\ncontrol.,2\n")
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
    table = table_in(f"{header}\n1,2,3\n".encode())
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
    with open_table(find_file(tmp_path / name), Dialect()) as table:
        assert numbers_in(table, "ty") == EXPECTED


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx", "fits", "xml", "tbl", "ecsv"])
def test_a_corrupt_file_is_named(tmp_path, suffix):
    (path := tmp_path / f"broken.{suffix}").write_bytes(b"not what it says\n" * 9)
    with pytest.raises(InputError, match=r"^broken"), open_table(find_file(path), Dialect()):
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
    with open_table(find_file(path), Dialect()) as table:
        assert numbers_in(table, "ty") == EXPECTED
        assert "'first' and not 'second'" in table.omissions[0]
    with open_table(find_file(path), Dialect(sheet="second")) as table:
        assert numbers_in(table, "t") == {"t": [1, 2.5, 6]}


@pytest.mark.parametrize(
    ("cells", "hours"),
    [(["11:30 AM", "1:00 p.m."], [11.5, 13]), (["0:36.0", "90:00.0"], [0.01, 1.5])],
)
def test_clock_times_are_days(cells, hours):
    found = read("t,y\n{},1\n{},2\n".format(*cells))
    assert np.multiply(found["t"], 24) == pytest.approx(hours)


def test_dates_that_could_be_two_cells_or_a_number():
    assert read("t y\n2024-01-31 00:00 1\n2024-02-02 12:00 2\n")["t"] == [0, 2.5]
    assert read("date,y\n20240131,1\n20240202,2\n", ["date"])["date"] == [0, 2]
    assert read("t,y\n01/2024,1\n02/2024,2\n")["t"] == [0, 31]


def test_the_user_settles_the_order_of_dates():
    doubtful = "t,y\n01/02/24,1\n01/03/24,2\n"
    days = [read(doubtful, date_order=order)["t"][1] for order in ("dmy", "mdy", "ymd")]
    assert days == [29, 1, 28]


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("01/02/2024;1,500", "13/02/2024;2,5", ([0, 12], [1.5, 2.5])),
        ("01/02/2024\t1.500", "02/13/2024\t2,5", ([0, 42], [1500, 2.5])),
        ("01/02/2024 1.500", "2/13/2024 2.5", ([0, 42], [1.5, 2.5])),
    ],
)
def test_one_row_at_either_end_settles_the_whole_file(monkeypatch, early, late, values):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
    for order in 1, -1:
        rows = ([early] * 100 + [late])[::order]
        found = read("\n".join([f"t{early[10]}y", *rows]))
        assert (found["t"][::order][-2:], found["y"][::order][-2:]) == values


@pytest.mark.parametrize("broken", ["7", "0,5,1,5", "0,5,1,ok"])
def test_a_broken_row_is_counted_and_spoils_no_other(broken):
    table = table_in(CLEAN.replace("\n3", f"\n{broken}\n3"))
    assert_array_equal(numbers_in(table, "ty")["y"], [1234.5, -2, np.nan, 0.125])
    assert "1 of the rows" in table.omissions[0] and repr(broken) in table.omissions[0]


def test_labels_with_spaces_are_not_cut_short():
    with pytest.raises(InputError):
        read_variables(table_in("y g\n1 a\n2 a\n3 a\n" + "4 drug b\n5 drug c\n" * 2), ["y"], ["g"])


def test_a_stray_cell_far_away_is_never_spanned(tmp_path):
    book = openpyxl.Workbook()
    for row in [("t", "y"), *zip(*EXPECTED.values(), strict=True)]:
        book.active.append(row)
    book.active["ZZ1048576"] = 5  # The rectangle up to here would take 23 GB.
    book.save(path := tmp_path / "stray.xlsx")
    dense = mock.patch("misspec.io.tables.workbook._rows", side_effect=MemoryError)
    with dense, open_table(find_file(path), Dialect()) as table:
        assert numbers_in(table, "ty") == EXPECTED


def test_an_archive_is_a_folder(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.csv", "\0")
        archive.writestr("run/a.csv", CLEAN)
    with open_table(find_file(path), Dialect()) as table:
        assert numbers_in(table, "ty") == EXPECTED
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("./run/b.csv", CLEAN)
    with pytest.raises(InputError, match=r"holds 2, b\.csv, a\.csv"):
        find_file(path)


def test_the_user_names_a_rarer_encoding():
    stream = io.BytesIO(CLEAN.replace("y", "сила").encode("cp1251"))
    assert text_table(decoded(stream, "cp1251"), Dialect()).names == ["t", "сила"]
    with pytest.raises(InputError, match="no text encoding"):
        Dialect(encoding="klingon")
