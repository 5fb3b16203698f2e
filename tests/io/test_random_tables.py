"""Random tables in random dialects give their numbers back, or a refusal that names the option."""

import bz2
import csv
import gzip
import io
import lzma
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from misspec.errors import InputError
from misspec.io.tables import delimited
from misspec.io.tables.files import open_table
from misspec.io.tables.locations import find_file
from misspec.io.tables.notation import Dialect
from misspec.io.tables.variables import read_variables

DATES = [
    *("%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p"),
    *("%d.%m.%y %H:%M", "%b %d, %Y %H:%M", "%d-%b-%Y %H:%M"),
]
LABELS = ["Café", "5 µM", "007", "#2", "a,b", "x;y", 'the "big" one', "Control"]
ABOVE = [[], [["A title"], []], [["Operator", "Ann"], ["Rate", "100"]], [["# made by hand"]]]
BELOW = [[], [[], ["Note: bench 3"]], [[], ["Mean", "1", "2", "3"], ["N", "9", "9", "9"]]]
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def random_table(seed):
    """The file's name and bytes, its numbers, its labels, and whether it may be in doubt."""
    random = np.random.default_rng(seed)

    def pick(options):
        return options[random.integers(len(options))]

    count, separator = pick([5, 40, 700]), pick(",;\t| ")
    mark, grouping, digits = pick(".,"), pick(["", "", "_"]), pick([1, 2, 3, 5])
    y = (random.normal(size=count) * pick([1, 100, 1e5])).round(digits)
    marks = str.maketrans({".": mark, "_": "," if mark == "." else "."})
    columns = {"y": [format(value, f"{grouping}.{digits}f").translate(marks) for value in y]}
    for row in 1 + np.flatnonzero(random.random(count - 2) < pick([0, 0.02])):
        y[row], columns["y"][row] = np.nan, pick(["NA", "#N/A", "-"])
    t = np.arange(count) * pick([1, 7])
    columns["t"] = list(map(str, t))
    if dated := random.random() < 0.4:
        spelling, minutes = pick(DATES), t * pick([10, 1000])
        start = datetime(2021, 1, 1) + timedelta(int(random.integers(900)))
        columns["t"] = [(start + timedelta(minutes=int(m))).strftime(spelling) for m in minutes]
        t = minutes / 1440
    columns["g"] = [pick(LABELS) for _ in range(count)]
    names = random.permutation(list(columns)).tolist()
    rows = [list(row) for row in zip(*map(columns.get, names), strict=True)]
    header = [names, *pick([[], [["(s)"] * 3], [["(s)"] * 3, ["Avg", "Smp", "Smp"]]])]
    if separator != " " and random.random() < 0.3:
        header = [[*row, "remark"] for row in header]
        rows = [row + ["looks odd"] * (random.random() < 0.1) for row in rows]
    text = io.StringIO(newline="")
    quoting, end = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), pick(["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows([*pick(ABOVE), *header, *rows, *(row[:3] for row in pick(BELOW))])
    suffix = pick(list(PACKERS))
    encoding = pick(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
    content = PACKERS[suffix](text.getvalue().encode(encoding))
    return f"table.txt{suffix}", content, {"t": t, "y": y}, columns["g"], dated or digits == 3


@pytest.mark.parametrize("seed", [*range(200), 3277, 7191])
def test_the_numbers_come_back(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2000)
    name, content, expected, groups, doubtful = random_table(seed)
    (tmp_path / name).write_bytes(content)
    try:
        with open_table(find_file(tmp_path / name), Dialect(), ["t", "y"]) as table:
            numbers, labels = read_variables(table, ["t", "y"], ["g"])
    except InputError as refusal:
        assert doubtful and ("--decimal" in str(refusal) or "--date-order" in str(refusal))
        return
    for column, values in expected.items():
        assert_allclose(numbers[column], values, rtol=1e-12, atol=1e-9)
    assert [labels["g"].names[code] for code in labels["g"].codes] == groups
