import csv
import io
import json
import math

import pytest

from misspec.io.output import WriteError, replacing, write_csv, write_json_list


def test_csv_text_never_runs_as_a_formula():
    ids = ["=1+1", "+1", "-a", "@b", "\t=c", "a\r=d", "a,b", -5, 2**64 - 1]
    write_csv(stream := io.StringIO(), ["id", "p"], [(i, math.nan) for i in ids])
    rows = list(csv.reader(io.StringIO(stream.getvalue())))[1:]
    written = ["'=1+1", "'+1", "'-a", "'@b", "'\t=c", "a\n=d", "a,b", "-5", str(2**64 - 1)]
    assert rows == [[text, ""] for text in written]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_json_is_strict(count):
    write_json_list(stream := io.StringIO(), [{"id": 2**63 + 1, "p": [math.nan]}] * count)
    assert json.loads(stream.getvalue()) == [{"id": 2**63 + 1, "p": [None]}] * count


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(WriteError, match="No space left"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "old")]
