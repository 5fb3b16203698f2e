"""How surveys name and mark things. To support another survey, add to these tables.

Names are compared without case, punctuation or units, and earlier ones are preferred.
"""

from typing import NamedTuple

_names = str.split

IDS = _names("""
    objectid diaObjectId source_id objid oid star_id MasterID asas_sn_id id target_id ztf_id
    object star target star_name object_name source_name target_name name kic tic ticid source
    _healpix_29
""")
# A column whose name has such an ending may be an id, unless it begins with one of NOT_SOURCES.
ID_ENDINGS = _names("id name number num no designation")
NOT_SOURCES = _names("""
    exp field ccd q rc program filter f band transit solution visit cam image obs frame night
    detector chip file telescope instrument site cand dia p r chart comp check tract patch
    centro val cadence line row scan sector quarter
""")
TIMES = _names("""
    bjd bjd_tdb btjd bkjd hjd hmjd mhjd time mjd jd midpointMjdTai expMidptMJD obsmjd mjd_obs
    g_transit_time obsjd obs_time t hjd-2450000 hjd-2400000 jd-2450000 jd-2400000 bjd-2450000
    bjd-2457000 julian_date times timestamp datetime date date_obs epoch day days
""")
BANDS = _names("""
    band filtercode filter passband phot_filter filterid fid filter_name band_name filt flt
    bandpass F
""")
BAND_NAMES = {
    "filtercode": {"zg": "g", "zr": "r", "zi": "i"},
    "filterid": {"1": "g", "2": "r", "3": "i", "4": "z", "5": "y"},
    "fid": {"1": "g", "2": "r", "3": "i"},
}
# Gaia puts its bands side by side: for each, the columns of its times, fluxes and errors.
SIDE_BY_SIDE = {
    "G": ("g_transit_time", "g_transit_flux", "g_transit_flux_error"),
    "BP": ("bp_obs_time", "bp_flux", "bp_flux_error"),
    "RP": ("rp_obs_time", "rp_flux", "rp_flux_error"),
}
# What a FITS keyword or a folder's name can state for a whole file. OBJECT may name just a field.
STATED_IDS = _names("KEPLERID TICID source_id objectid oid star_id id")
STATED_BANDS = _names("band filter")
# Each of these parts of a mission has its own flux level, and so counts as a band.
STATED_SEASONS = _names("sector quarter campaign")
# ZTF gives a star another oid in each filter and field. Those this close together are one star.
SPLIT_ID, SPLIT_ID_POSITION, SPLIT_ID_ARCSECONDS = "oid", ("ra", "dec"), 1.5

# A magnitude, or its error, that stands for a non-detection. So does a limit such as >17.2.
NON_DETECTIONS = (29.999, 99, 99.9, 99.99, 99.999, 100, 999, 9999, -99, -99.9, -99.99, -999, -9999)


class Measure(NamedTuple):
    """Names for a brightness and for its error. A flux is larger where the source is brighter."""

    values: str
    errors: str
    flux: bool


# A brightness that has an error beats an earlier one that has none.
MEASURES = (
    Measure(
        "mag magnitude mags",
        "magerr mag_error magnitude_error e_mag dmag mag_unc sigma_mag err_mag merr uncertainty",
        flux=False,
    ),
    # An alert's magpsf is that of the difference from a reference image, whichever its sign.
    Measure("magpsf_corr", "sigmapsf_corr_ext sigmapsf_corr", flux=False),
    Measure("magpsf", "sigmapsf", flux=False),
    # Lightkurve keeps a mission's fluxes beside the one that its user has worked on.
    Measure("flux", "fluxerr flux_error e_flux dflux flux_unc sigma_flux err_flux ferr", flux=True),
    Measure("PDCSAP_FLUX", "PDCSAP_FLUX_ERR", flux=True),
    Measure("psfFlux", "psfFluxErr", flux=True),
    Measure("uJy", "duJy", flux=True),
    Measure("g_transit_flux", "g_transit_flux_error", flux=True),
    Measure("SAP_FLUX", "SAP_FLUX_ERR", flux=True),
    Measure("m", "dm", flux=False),
    Measure("y value", "dy yerr value_err", flux=False),
)
ERRORS = ["error", "err", "sigma", "uncertainty", "errors"]


class Quality(NamedTuple):
    """A row is flagged where `column` has any of `bits`, is `word`, or lies outside low to high.

    The rule holds in a table that has `beside`, for a brightness whose name starts with `prefix`.
    """

    column: str
    low: float = 0
    high: float = 0
    bits: int = 0
    word: str = ""
    beside: str = ""
    prefix: str = ""


QUALITY = (
    Quality("catflags"),  # ZTF
    # Many of these bits mark good data. The masks are Lightkurve's: for Kepler and K2 its default,
    # and for TESS its "hard" one, which takes in stray light.
    Quality("SAP_QUALITY", bits=1130799),
    Quality("QUALITY", bits=24319, beside="SAP_FLUX"),
    Quality("Quality", word="B", beside="Limit"),  # ASAS-SN Sky Patrol
    Quality("rejected_by_photometry"),  # Gaia
    Quality("rejected_by_variability"),
    *(Quality(f"variability_flag_{band}_reject", prefix=band) for band in ("g", "bp", "rp")),
    Quality("psfFlux_flag"),  # Rubin
    # ATLAS, from the cleaning recipe of its forced-photometry server.
    Quality("err", beside="duJy"),
    Quality("duJy", high=10_000, beside="mag5sig"),
    Quality("mag5sig", low=17, high=float("inf"), beside="duJy"),
)
