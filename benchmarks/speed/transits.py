"""The transit method on raw flux, against wotan's biweight filter followed by GERBLS."""

import misspec
from benchmarks.planets import FAST_TESS, KEPLER, TESS, is_right, simulate
from benchmarks.speed.harness import Case
from benchmarks.transit_peers import WINDOWS, flatten, gerbls_spectrum

STARS = 4


def against_gerbls(mission):
    """Half of the stars have a planet, since one that is found takes longer to fit."""
    stars = [simulate(mission, "spotted", (None, (12, 12))[k % 2], [1, k]) for k in range(STARS)]
    options = {"flux": True, "method": "transit", "period_range": mission.searched}

    def ours():
        return [misspec.find_period(time, flux, **options).period for time, flux, _ in stars]

    def theirs():
        flats = [(time, flatten(time, flux, WINDOWS[1])) for time, flux, _ in stars]
        spectra = [gerbls_spectrum(*flat, mission.searched) for flat in flats]
        return [period[snr.argmax()] for period, snr in spectra]

    def found(periods):
        pairs = zip(periods, stars, strict=True)
        return sum(is_right(period, planet, mission) for period, (*_, planet) in pairs if planet)

    return Case(
        f"{mission.name}, {STARS} spotted stars",
        "wotan + GERBLS",
        ours,
        theirs,
        lambda own, other: found(own) >= found(other),
        target=2,
        agreement="finds no fewer",
    )


def cases():
    yield from map(against_gerbls, (TESS, FAST_TESS, KEPLER))
