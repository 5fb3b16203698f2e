"""How often periods are found, beside least squares, and whether the stated odds hold.

python -m benchmarks.recovery [--data DIR] [--seed N] [--draws N] [TABLE ...]
"""

import argparse
import os
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np

import misspec
from benchmarks.backgrounds import doubling, no_period, second_signals
from benchmarks.light_curves import (
    CLASSES,
    ONE_BAND_A_NIGHT,
    pure_noise,
    read_survey,
    simulate,
    simulate_with_cycle,
    thin,
)
from misspec.periods.curve import clean_curve
from misspec.periods.learn import learn_from_curves
from misspec.periods.searches.least_squares import default_grid, search_least_squares

STARS = 240
RANGES = {
    "stripe82": (0.2, 1),
    "asas3": (0.2, 1000),
    "catalina": (0.2, 500),
    "sculptor": (0.2, 1.2),
}
LEAST_SQUARES = ((1, "inverse-variance"), (3, "adaptive"))
ODDS = ("Right", "Mean `probability`", "Right, of those given 0.99")
HELD_OUT = ("Right, held out", "Mean `probability`, held out")


class Draws:
    """Seeded draws of about 240 stars. Stripe 82 gives its test stars, which no prior has seen."""

    def __init__(self, data, seed, count):
        self.data, self.count, self.rng = data, count, np.random.default_rng(seed)

    def __call__(self, survey, points, band=None, shortest=0.0):
        low, high = RANGES[survey]
        stars = [
            star
            for star in read_survey(self.data / survey)
            if star.split != "train" and max(low, shortest) < star.period < high
        ]
        rounds = (islice(thin(stars, points, band, self.rng), STARS) for _ in range(self.count))
        return list(chain.from_iterable(rounds))


def search(stars, period_range, named=True, **options):
    return [
        misspec.find_period(
            *star.columns[:3],
            band=star.band if named else None,
            period_range=period_range,
            **options,
        )
        for star in stars
    ]


def odds(stars, found):
    right = np.array([star.is_right(each.period) for star, each in zip(stars, found, strict=True)])
    claimed = np.array([each.probability for each in found])
    sure = right[claimed >= 0.99]
    return right.mean(), claimed.mean(), f"{sure.sum()} of {len(sure)}"


def least_squares(stars, period_range):
    for harmonics, weights in LEAST_SQUARES:
        right = []
        for star in stars:
            curve = clean_curve(*star.columns)
            grid = default_grid(curve.baseline, 1 / period_range[1], 1 / period_range[0], harmonics)
            peaks = search_least_squares(curve, grid, harmonics, weights).frequency
            right.append(star.is_right(1 / peaks[0]))
        yield np.mean(right)


def general(draw):
    yield "Survey", "Band", "Points", "1/sigma^2, K = 1", "Adaptive, K = 3", *ODDS, *HELD_OUT
    for survey, band, points in (
        *(("stripe82", "g", points) for points in (10, 15, 20, 40)),
        ("stripe82", ONE_BAND_A_NIGHT, 25),
        ("asas3", "V", 30),
        ("asas3", "V", 100),
        ("catalina", "V_CSS", 60),
        ("sculptor", "V", 20),
    ):
        stars, periods = draw(survey, points, band), RANGES[survey]
        found = search(stars, periods)
        held_out = {star.period for star in read_survey(draw.data / survey)[1::2]}
        rows = [k for k, star in enumerate(stars) if star.period in held_out]
        unseen = odds([stars[k] for k in rows], [found[k] for k in rows])[:2]
        yield survey, band, points, *least_squares(stars, periods), *odds(stars, found), *unseen


def misfit_near(star, period):
    """The least share of the variance that six harmonics leave, within 1% of a period."""
    steps = int(0.02 / period * np.ptp(star.time) * 30) + 3
    frequency = np.linspace(0.99, 1.01, steps) / period
    return 1 - misspec.periodogram(star.time, star.mag, frequency=frequency, harmonics=6).max()


def is_refuted(star, period, catalogue):
    """Whether this period leaves half as much of the star's whole curve as its listed one does."""
    whole = next(w for w in catalogue if w.period == star.period and star.time[0] in w.time)
    return 2 * misfit_near(whole, period) < misfit_near(whole, star.period)


def catalogues(draw):
    yield "Survey", "Points", "Right", "Or the catalogue is refuted", "Mean `probability`"
    for survey, band, points in (("asas3", "V", 100), ("catalina", "V_CSS", 60)):
        catalogue = list(thin(read_survey(draw.data / survey), None, band, draw.rng))
        stars = draw(survey, points, band)
        found = search(stars, RANGES[survey])
        either = [
            star.is_right(each.period) or is_refuted(star, each.period, catalogue)
            for star, each in zip(stars, found, strict=True)
        ]
        right, claimed, _ = odds(stars, found)
        yield survey, points, right, np.mean(either), claimed


def shipped(draw):
    yield "Stars", "Band", "Points", "No prior", *ODDS, "Median `class_probability`"
    for name, survey, band, points, shortest in (
        *(("stripe82", "stripe82", "g", points, 0) for points in (10, 20, 40)),
        ("stripe82, band not named", "stripe82", "g", 10, 0),
        ("stripe82", "stripe82", "r", 10, 0),
        ("stripe82", "stripe82", ONE_BAND_A_NIGHT, 20, 0),
        ("sculptor", "sculptor", "V", 20, 0),
        ("asas3, over 1.5 days", "asas3", "V", 30, 1.5),
    ):
        stars, periods = draw(survey, points, band, shortest), RANGES[survey]
        found = search(stars, periods, "not named" not in name, prior="rrlyrae")
        member = np.median([each.class_probability for each in found])
        yield (
            name,
            band,
            points,
            odds(stars, search(stars, periods))[0],
            *odds(stars, found),
            member,
        )


def self_taught(draw):
    yield "Band", "Points", "Stars learned from", "No prior", *ODDS
    periods = RANGES["stripe82"]
    for band in ("g", ONE_BAND_A_NIGHT):
        stars = list(thin(read_survey(draw.data / "stripe82"), 20, band, draw.rng))
        prior = learn_from_curves([star.columns for star in stars], period_range=periods)
        without, found = search(stars, periods), search(stars, periods, prior=prior)
        yield (
            band,
            20,
            f"{prior.n_stars} of {len(stars)}",
            odds(stars, without)[0],
            *odds(stars, found),
        )


def false_alarms(draw):
    levels = (0.2, 0.05, 0.01)
    yield "Times and errors", "Band", "Points", "Periods", *(f"Under {level}" for level in levels)
    for survey, band, points, periods in (
        *(("stripe82", "g", points, (0.2, 1)) for points in (10, 20, 40)),
        ("stripe82", "g", 20, None),
        ("stripe82", ONE_BAND_A_NIGHT, 25, (0.2, 1)),
        ("asas3", "V", 30, (0.2, 1000)),
        ("asas3", "V", 150, (1, 1000)),
        ("catalina", "V_CSS", 60, (0.2, 500)),
        ("sculptor", "V", 20, (0.2, 1.2)),
    ):
        stars = [pure_noise(star, draw.rng) for star in draw(survey, points, band)]
        alarms = np.array([each.false_alarm for each in search(stars, periods)])
        label = "default" if periods is None else "{} to {}".format(*periods)
        yield survey, band, points, label, *(np.mean(alarms < level) for level in levels)


def simulated(draw):
    yield "Class", "Points", "1/sigma^2, K = 1", "Adaptive, K = 3", *ODDS, "Covered"
    periods = RANGES["asas3"]
    for kind, strays in (*zip(CLASSES, repeat(0.0)), ("pulsator", 0.07)):
        for points in (20, 60):
            cadences = draw("asas3", points)[:STARS]
            stars = [simulate(kind, cadence, draw.rng, strays=strays) for cadence in cadences]
            found = search(stars, periods)
            covered = [
                abs(each.period - star.period) <= 1.96 * each.period_err
                for star, each in zip(stars, found, strict=True)
                if abs(1 / each.period - 1 / star.period) * np.ptp(star.time) < 0.5
            ]
            name = f"{kind}, {strays:.0%} wild" if strays else kind
            yield (
                name,
                points,
                *least_squares(stars, periods),
                *odds(stars, found),
                np.mean(covered),
            )


def features(draw):
    """How often the epoch, amplitude and mean of simulated stars lie within 1.96 errors."""
    yield "Class", "Points", "Epoch", "Amplitude", "Mean"
    phase = np.arange(8192) / 8192
    for kind in ("sinusoid", "pulsator", "contact binary", "detached binary"):
        for points in (30, 60, 150):
            covered = []
            for cadence in draw("asas3", points)[:STARS]:
                star, cycle = simulate_with_cycle(kind, cadence, draw.rng, phase)
                near = star.period / 1.3, star.period * 1.3
                found = misspec.find_period(*star.columns[:3], period_range=near)
                if abs(1 / found.period - 1 / star.period) * np.ptp(star.time) > 0.5:
                    continue
                # A contact binary's minima may be equally deep, and then either is the epoch.
                turn = 0.5 if kind == "contact binary" else 1.0
                top = phase[cycle.argmax() if "binary" in kind else cycle.argmin()]
                late = (found.epoch / star.period - top + turn / 2) % turn - turn / 2
                errors = (
                    late * star.period / found.epoch_err,
                    (found.amplitude - np.ptp(cycle) / 2) / found.amplitude_err,
                    (found.mean - cycle.mean()) / found.mean_err,
                )
                covered.append(np.abs(errors) < 1.96)
            yield kind, points, *np.mean(covered, axis=0)


_RECOVERY = general, catalogues, shipped, self_taught, false_alarms, simulated
TABLES = {
    table.__name__: table for table in (*_RECOVERY, no_period, doubling, features, second_signals)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--data", type=Path, default=os.environ.get("MISSPEC_DATA"))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--draws", type=int, default=3, help="of each set of stars")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set MISSPEC_DATA")
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    for name in options.tables or TABLES:
        print(f"\n{name}\n")
        for number, row in enumerate(
            TABLES[name](Draws(options.data, options.seed, options.draws))
        ):
            cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
            print("|", " | ".join(cells), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
