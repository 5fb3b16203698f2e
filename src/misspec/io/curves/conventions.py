"""How surveys name and mark things. To support another survey, add to these tables.

Names are compared without case, punctuation or units, and earlier ones are preferred.
"""

from math import inf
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
    detector chip file telescope instrument site cand dia p r rf chart comp check tract patch
    centro val cadence line row scan sector quarter
""")
# Each may be followed by the date that was subtracted, as in HJD-2450000.
TIMES = _names("""
    bjd bjd_tdb btjd bkjd jdb hjd hmjd mhjd mjd jd rjd time midpointMjdTai expMidptMJD obsmjd
    mjd_obs g_transit_time obsjd obs_time t julian_date times timestamp datetime date date_obs
    epoch day days
""")
# Few of the AAVSO's observers give an HJD, so it comes last beside this column of its files.
SPARSE_TIMES = {"hjd": "observercode"}
# Where the times are those of a clock, one of these gives the day.
DATES = _names("date date_obs obs_date ut_date day")
MJD_ZERO, UNIX_ZERO, _GAIA_ZERO = 2_400_000.5, 2_440_587.5, 2_455_197.5
TIME_ZEROS = {
    "bkjd": 2_454_833.0,
    "btjd": 2_457_000.0,
    **dict.fromkeys(["gtransittime", "bpobstime", "rpobstime"], _GAIA_ZERO),
}
BANDS = _names("""
    band filtercode filter passband phot_filter filterid fid filter_name band_name filt flt
    bandpass F
""")
BAND_NAMES = {
    "filtercode": {"zg": "g", "zr": "r", "zi": "i"},
    "filter": {"ztf_g": "g", "ztf_r": "r", "ztf_i": "i"},
    "filterid": {"1": "g", "2": "r", "3": "i", "4": "z", "5": "y"},
    "fid": {"1": "g", "2": "r", "3": "i"},
}
# Each instrument has its own zero point, and so has each reference image of ZTF's differences.
INSTRUMENTS = _names("instrument inst telescope tel spectrograph survey rfid")
IDS_THAT_BEGIN_WITH_THE_TELESCOPE = ["masterid"]  # Catalina
POSITIONS = {
    "ra": _names("ra objra raj2000 ra_icrs coord_ra raMean ra_deg radeg"),
    "dec": _names("dec decl objdec dej2000 decj2000 de_icrs coord_dec decMean dec_deg dedeg"),
}
# ZTF gives a star another id in each filter and field, and Catalina at each telescope. Those
# within so many arcseconds, which is about a pixel and a half, are one star.
SPLIT_IDS = {"oid": 1.5, "masterid": 3.0}


class SideBySide(NamedTuple):
    """The columns of one band, in a table that gives each band its own. `ids` replace IDS."""

    band: str
    columns: dict[str, str]
    ids: list[str] | None = None


def _gaia(band: str, time: str, flux: str) -> SideBySide:
    return SideBySide(band, {"time": time, "flux": flux, "error": f"{flux}_error"})


def _wise(band: str, table: str) -> SideBySide:
    """Its `source_id` names a single detection."""
    columns = {"time": "mjd", "mag": f"{band}mpro{table}", "error": f"{band}sigmpro{table}"}
    return SideBySide(band, columns, _names("cntr_01 source_id_mf cntr_mf allwise_cntr objectid"))


SIDE_BY_SIDE = (
    _gaia("G", "g_transit_time", "g_transit_flux"),
    _gaia("BP", "bp_obs_time", "bp_flux"),
    _gaia("RP", "rp_obs_time", "rp_flux"),
    *(_wise(band, table) for band in ("W1", "W2") for table in ("", "_ep")),
)
LIMITS_HAVE_NO_ERROR = _names("w1sigmpro w2sigmpro w1sigmproep w2sigmproep")
# What a FITS keyword or a folder's name can state for a whole file. OBJECT may name just a field.
STATED_IDS = _names("KEPLERID TICID source_id objectid oid star_id id")
STATED_BANDS = _names("band filter")
STATED_INSTRUMENT = "telescop"
# Each of these parts of a mission has its own flux level, and so counts as a band.
STATED_SEASONS = _names("sector quarter campaign")

# A magnitude, or its error, that stands for a non-detection. So does a limit such as >17.2.
NON_DETECTIONS = (29.999, 99, 99.9, 99.99, 99.999, 100, 999, 9999, -99, -99.9, -99.99, -999, -9999)


class Measure(NamedTuple):
    """Names for a brightness and for its error. A flux is larger where the source is brighter.

    A measurement of a difference image becomes a flux, given the column of its `sign` or of each
    image's `zero_point`.
    """

    values: str
    errors: str
    flux: bool
    sign: str = ""
    zero_point: str = ""


SIGNS = dict.fromkeys(["t", "true", "1"], 1.0) | dict.fromkeys(["f", "false", "0", "-1"], -1.0)
MAGNITUDE_OF_A_MICROJANSKY = 23.9

# A brightness that has an error beats an earlier one that has none.
MEASURES = (
    Measure(
        "mag magnitude mags",
        "magerr mag_error magnitude_error e_mag dmag mag_unc sigma_mag err_mag merr uncertainty "
        "uncert",
        flux=False,
    ),
    Measure("magpsf_corr", "sigmapsf_corr_ext sigmapsf_corr", flux=False),
    Measure("magpsf", "sigmapsf", flux=False, sign="isdiffpos"),
    Measure("forcediffimflux", "forcediffimfluxunc", flux=True, zero_point="zpdiff"),
    # Lightkurve keeps a mission's fluxes beside the one that its user has worked on.
    Measure("flux", "fluxerr flux_error e_flux dflux flux_unc sigma_flux err_flux ferr", flux=True),
    Measure("PDCSAP_FLUX", "PDCSAP_FLUX_ERR", flux=True),
    Measure("psfFlux", "psfFluxErr", flux=True),
    Measure("psfDiffFlux", "psfDiffFluxErr", flux=True),
    Measure("uJy", "duJy", flux=True),
    Measure("g_transit_flux", "g_transit_flux_error", flux=True),
    Measure("SAP_FLUX", "SAP_FLUX_ERR", flux=True),
    Measure("rel_flux_T1", "rel_flux_err_T1", flux=True),  # AstroImageJ
    Measure("corrected_flux fcor", "", flux=True),  # K2SFF
    Measure(
        "rv vrad mnvel vel velocity radial_velocity",
        "errvel svrad e_rv rv_err rv_error erv sig_rv sigma_rv vrad_err vel_err",
        flux=False,
    ),
    Measure("m", "dm", flux=False),
    Measure("y value", "dy yerr value_err", flux=False),
)
ERRORS = ["error", "err", "sigma", "uncertainty", "errors"]


class Quality(NamedTuple):
    """A row is flagged where `column` has any of `bits`, matches `pattern`, or is out of range.

    The rule holds in a table that has `beside` and not `unless`, for a brightness whose name starts
    with `prefix`. A `limit` is no measurement, so it is left out even where flagged rows are kept.
    """

    column: str
    low: float = 0
    high: float = 0
    bits: int = 0
    pattern: str = ""
    beside: str = ""
    unless: str = ""
    prefix: str = ""
    limit: bool = False


QUALITY = (
    Quality("catflags"),  # ZTF
    # Many of these bits mark good data. The masks are Lightkurve's: for Kepler and K2 its default,
    # and for TESS its "hard" one, which takes in stray light.
    Quality("SAP_QUALITY", bits=1130799),
    Quality("QUALITY", bits=24319, beside="SAP_FLUX", unless="SAP_QUALITY"),
    Quality("Quality", pattern="B$", beside="Limit"),  # ASAS-SN Sky Patrol
    Quality("rejected_by_photometry"),  # Gaia
    Quality("rejected_by_variability"),
    *(Quality(f"variability_flag_{band}_reject", prefix=band) for band in ("g", "bp", "rp")),
    # Rubin, from its guide to flags.
    Quality("psfFlux_flag", prefix="psfflux"),
    Quality("psfDiffFlux_flag", prefix="psfdiff"),
    Quality("diff_PixelFlags_nodataCenter", prefix="psfdiff"),
    Quality("invalidPsfFlag"),
    Quality("isDipole"),
    *(Quality(f"pixelFlags_{flag}") for flag in ("saturatedCenter", "crCenter", "edge", "bad")),
    # ZTF's forced photometry, from the cuts in its user guide.
    Quality("infobitssci", high=2**25 - 1, prefix="forcediffim"),
    Quality("scisigpix", high=25, prefix="forcediffim"),
    Quality("sciinpseeing", high=4, prefix="forcediffim"),
    # WISE: poor frames, the South Atlantic Anomaly, and in W1 or W2 moonlight or an artefact.
    *(Quality(score, low=1e-9, high=inf) for score in ("qual_frame", "qi_fact", "saa_sep")),
    Quality("moon_masked", pattern="0?1"),
    Quality("cc_flags", pattern=".?[DPHO]"),
    Quality("psfQfPerfect", low=0.9, high=inf),  # Pan-STARRS
    # The AAVSO, which marks a discrepant observation with T, and used to with D.
    Quality("fainterthan", pattern="(?i)1|t|y", limit=True),
    Quality("Validation Flag", pattern="[TD]$"),
    Quality("val", pattern="T$", beside="fainterthan"),
    # ATLAS, from the cleaning recipe of its forced-photometry server.
    Quality("err", beside="duJy"),
    Quality("duJy", high=10_000, beside="mag5sig"),
    Quality("mag5sig", low=17, high=inf, beside="duJy"),
)
