"""Searches of raw flux, against wotan's biweight filter followed by GERBLS or astropy."""

import misspec
from benchmarks.planets import FAST_TESS, KEPLER, TESS, is_right, simulate
from benchmarks.speed.harness import Case
from benchmarks.transit_peers import WINDOWS, by_astropy, flatten, gerbls_spectrum

STARS = 4


def by_gerbls(time, flat, searched):
    period, snr = gerbls_spectrum(time, flat, searched)
    return period[snr.argmax()]


PEERS = {"GERBLS": by_gerbls, "astropy's BoxLeastSquares": lambda *flat: by_astropy(*flat).period}


def against(peer, mission, method, kind, target):
    """Half of the stars have a planet, since one that is found takes longer to fit."""
    stars = [simulate(mission, kind, (None, (12, 12))[k % 2], [1, k]) for k in range(STARS)]
    options = {"flux": True, "method": method, "period_range": mission.searched}

    def ours():
        return [misspec.find_period(time, flux, **options).period for time, flux, _ in stars]

    def theirs():
        flats = [(time, flatten(time, flux, WINDOWS[1])) for time, flux, _ in stars]
        return [PEERS[peer](*flat, mission.searched) for flat in flats]

    def found(periods):
        pairs = zip(periods, stars, strict=True)
        return sum(is_right(period, planet, mission) for period, (*_, planet) in pairs if planet)

    # The default search reports the strongest signal, which on a spotted star may be its rotation.
    is_for_planets = method == "transit" or kind == "white"
    search = '`method="transit"`' if method == "transit" else "the whole `find_period`"
    return Case(
        f"{search}, {mission.name}, {STARS} {kind} stars",
        f"wotan + {peer}",
        ours,
        theirs,
        lambda own, other: found(own) >= (found(other) if is_for_planets else 1),
        target=target,
        agreement="finds no fewer" if is_for_planets else "other aims: the planet or the rotation",
    )


def cases():
    for mission in TESS, FAST_TESS, KEPLER:
        yield against("GERBLS", mission, "transit", "spotted", target=2)
    for kind in "white", "spotted":
        yield against("astropy's BoxLeastSquares", FAST_TESS, "evidence", kind, target=1)
