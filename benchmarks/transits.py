"""How many injected planets are found, beside wotan and three searches, and how often noise is.

python -m benchmarks.transits [--stars N] [--tls N] [--seed N] [TABLE ...]
"""

import argparse
import warnings
from functools import partial

import numpy as np

import misspec
from benchmarks.planets import KEPLER, STARS, TESS, Mission, is_right, simulate
from benchmarks.transit_peers import PEERS, WINDOWS, Peak, flatten

ALARM = 0.01
WEAK, CLEAR = (7, 10), (15, 15)


def by_misspec(time, flux, searched) -> Peak:
    found = misspec.find_period(time, flux, flux=True, method="transit", period_range=searched)
    return Peak(found.period, (-found.false_alarm,))


def by_peer(name, window, time, flux, searched) -> Peak:
    return PEERS[name](time, flatten(time, flux, window), searched)


def survey(search, mission: Mission, kind, snr, count, seed):
    """Whether each star's highest peak is its planet's, and the peak's scores."""
    right, scores = [], []
    for number in range(count):
        time, flux, planet = simulate(mission, kind, snr, [seed, snr is None, number])
        peak = search(time, flux, mission.searched)
        right.append(planet is not None and is_right(peak.period, planet, mission))
        scores.append(peak.scores)
    return np.array(right), np.nan_to_num(scores, nan=-1.0)


def compare(mission, kind, snr, searches, options):
    print(f"\n{mission.name}; {kind} stars; signal-to-noise {snr[0]} to {snr[1]}\n")
    print(f"| Search | Stars | Highest peak | And above {1 - ALARM:.0%} of stars without planets |")
    print("|---|--:|--:|--:|")
    for name, (search, count) in searches.items():
        right, scores = survey(search, mission, kind, snr, count, options.seed)
        sure = ""
        if count >= 1 / ALARM:
            empty = survey(search, mission, kind, None, count, options.seed)[1]
            above = scores > np.quantile(empty, 1 - ALARM, axis=0)
            sure = f"{(right[:, None] & above).mean(axis=0).max():.2f}"
        print(f"| {name} | {count} | {right.mean():.2f} | {sure} |", flush=True)


def with_gerbls(count, windows=WINDOWS):
    peers = {f"wotan {days} d, GERBLS": partial(by_peer, "gerbls", days) for days in windows}
    return {name: (each, count) for name, each in {"misspec": by_misspec, **peers}.items()}


def spotted(options):
    searches, days = with_gerbls(options.stars), WINDOWS[1]
    searches[f"wotan {days} d, astropy"] = partial(by_peer, "astropy", days), options.stars
    compare(TESS, "spotted", WEAK, searches, options)


def tls(options):
    searches = with_gerbls(options.tls, WINDOWS[1:2])
    searches[f"wotan {WINDOWS[1]} d, TLS"] = partial(by_peer, "tls", WINDOWS[1]), options.tls
    compare(TESS, "spotted", WEAK, searches, options)


def quiet(options):
    compare(TESS, "white", WEAK, with_gerbls(options.stars, (1.0,)), options)


def kepler(options):
    compare(KEPLER, "spotted", (8, 12), with_gerbls(options.stars // 5, WINDOWS[1:]), options)


def backgrounds(options):
    print("\n| Star | No planet: under 0.01 | Under 0.05 | Found at 7 to 10 | At 15 |")
    print("|---|--:|--:|--:|--:|")
    for kind in STARS:
        run = partial(survey, by_misspec, TESS, kind, count=options.stars, seed=options.seed)
        alarms = -run(None)[1]
        shares = [np.mean(alarms < ALARM), np.mean(alarms < 0.05)]
        shares += [np.mean(ok & (-scores[:, 0] < ALARM)) for ok, scores in map(run, (WEAK, CLEAR))]
        print(f"| {kind} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def signals(options):
    listed = []
    for number in range(options.stars // 5):
        time, flux, planet = simulate(TESS, "spotted", CLEAR, [options.seed, 0, number])
        found = misspec.find_signals(time, flux, flux=True, limit=4)
        listed.append(any(is_right(each.period, planet, TESS) for each in found))
    print(f"\nfind_signals lists the planet among four for {sum(listed)} of {len(listed)} stars")


TABLES = {each.__name__: each for each in (spotted, tls, quiet, kepler, backgrounds, signals)}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transits", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--stars", type=int, default=300)
    parser.add_argument("--tls", type=int, default=40, help="stars for the slowest peer")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="transitleastsquares")
    for name in options.tables or TABLES:
        TABLES[name](options)


if __name__ == "__main__":
    main()
