import subprocess
import sys
from dataclasses import replace
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from misspec.report.digits import alike, chance, with_error
from misspec.report.terminal import WIDTH


def words(text):
    return " ".join(text.replace("!!", "").split())


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (2.52614, 0.0864, "2.526 +/- 0.086"),
        (2.52614, 0.0996, "2.53 +/- 0.10"),
        (12345.6, 234, "12350 +/- 230"),
        (1.23456e9, 2.3e6, "1.2346e+09 +/- 0.0023e+09"),
        (1700000000.123, 0.5, "1700000000.12 +/- 0.50"),
        (2.094e-7, 1.8e-8, "2.09e-07 +/- 0.18e-07"),
        (0.4570498, 1.2e-7, "0.45704980 +/- 0.00000012"),
        (-1e-9, 0.3, "0.00 +/- 0.30"),
        (2.0, 3.1e-17, "2 +/- 3.1e-17"),
        (2.5, 0.0, "2.5 +/- 0"),
        (1 / 3, inf, "0.333333 +/- inf"),
        (1.0, nan, "1"),
        (nan, nan, "-"),
    ],
)
def test_the_error_sets_the_digits(value, error, expected):
    assert with_error(value, error) == expected


@given(st.floats(-1e300, 1e300), st.floats(1e-300, 1e300))
def test_rounding_loses_little_beside_the_error(value, error):
    shown, shown_error = map(float, alike([value, error], error))
    assert abs(shown - value) <= 0.051 * error + 1e-14 * abs(value)
    assert shown_error == pytest.approx(error, rel=0.051, abs=0)


def test_no_chance_is_rounded_to_a_certainty():
    assert [chance(p) for p in (0.99996, 0.5, 4e-5)] == ["> 0.999", "0.500", "< 0.001"]


def test_a_summary_holds_the_numbers_and_the_notes(decay):
    text = decay.summary()
    (row,) = [line.split()[1:] for line in text.splitlines() if line.startswith("tau")]
    expected = [decay.params[1], decay.stderr[1], *decay.conf_int()[1]]
    assert list(map(float, row)) == pytest.approx(expected, abs=0.05 * decay.stderr[1])
    assert all(note in words(text) for note in decay.notes())
    assert "!!" not in text and max(map(len, text.splitlines())) <= WIDTH


def test_trouble_comes_before_the_numbers(bounded):
    text = bounded.summary()
    assert text.index("!! AT-BOUND") < text.index("estimate") < text.index("!! tau")
    assert words(text).count(bounded.notes()[0]) == 1 and "0.5 fixed" in words(text)


def test_a_batch_names_its_failures(batch):
    assert "7 ok" in batch.summary() and "!! TOO-FEW-POINTS: 1 fit: [3]" in batch.summary()
    assert "!! TOO-FEW-POINTS" in batch[3].summary()
    assert "Checks of 8 fits" in repr(batch.diagnose())


def test_flagged_checks_are_marked(bounded):
    diagnosis = bounded.diagnose()
    marked = [line for line in repr(diagnosis).splitlines() if line.startswith("!!")]
    assert len(marked) == sum(check.flagged for check in diagnosis.values())
    assert "lack of fit" in marked[0]


def test_a_period_comes_with_its_odds_and_range(star):
    text = words(star.summary())
    assert text.startswith(f"Period {with_error(star.period, star.period_err)}")
    assert "daily alias" in text and "from 0.2 to 2" in text
    assert "\x1b" not in text and "!!" not in star.summary()


def test_doubts_about_a_period_stand_out(star, constant):
    text = replace(star, flags=("range-edge",), false_alarm=0.3, probability=0.2).summary()
    assert all(f"!! {name}" in text for name in ("RANGE-EDGE", "MAY BE NOISE", "AMBIGUOUS"))
    assert "!! CONSTANT" in constant.summary()


def test_text_needs_no_heavy_library():
    code = "import sys, misspec.report.terminal, misspec.report.html; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "matplotlib", "scipy", "numba", "rich"} & set(loaded)
