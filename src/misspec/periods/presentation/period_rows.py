"""A period as one flat row of plain values."""

from misspec.periods.findings import PeriodFindings
from misspec.periods.inference.features import FOURIER_NAMES

_OF_EACH_BAND = ("amplitude", "amplitude_err", "mean", "mean_err")
SEARCH_COLUMNS: dict[str, type] = {
    "period": float,
    "period_err": float,
    "probability": float,
    "false_alarm": float,
    "class_probability": float,
    "status": str,
    "flags": str,
    "n_points": int,
    "n_dropped": int,
    "min_period": float,
    "max_period": float,
    "method": str,
}
FEATURE_COLUMNS: dict[str, type] = {
    "shape": str,
    "band": str,
    **{
        name + suffix: float
        for name in ("amplitude", "mean", "epoch", "depth", "duration", "odd_even", *FOURIER_NAMES)
        for suffix in ("", "_err")
    },
}
SCALARS = SEARCH_COLUMNS | FEATURE_COLUMNS


def scalars(found: PeriodFindings) -> dict[str, object]:
    features, fullest = found.features, found.curve.fullest_band
    derived = {
        "flags": ",".join(found.flags),
        "min_period": found.period_range[0],
        "max_period": found.period_range[1],
        "band": (found.curve.band_names or ("",))[fullest],
        **{name: getattr(features, name)[fullest] for name in _OF_EACH_BAND},
        **features.fourier,
        **{f"{name}_err": error for name, error in features.fourier_err.items()},
    }
    return {
        name: kind(derived[name] if name in derived else getattr(found, name))
        for name, kind in SCALARS.items()
    }


def by_band(found: PeriodFindings) -> dict[str, dict[str, float]]:
    """Each named band's amplitude and mean, with their errors."""
    return {
        band: {name: float(getattr(found.features, name)[number]) for name in _OF_EACH_BAND}
        for number, band in enumerate(found.curve.band_names if found.candidates else ())
    }
