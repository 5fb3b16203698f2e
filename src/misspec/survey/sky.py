"""Matching ids by their place on the sky."""

from collections.abc import Mapping, Sequence

import numpy as np

from misspec.io.curves.conventions import SPLIT_ID_ARCSECONDS
from misspec.io.curves.measurements import key_of


def same_stars(positions: Mapping[str, Sequence[float]]) -> dict[str, str]:
    """For each id that shares its right ascension and declination with a lower one, the lowest."""
    if len(positions) < 2:
        return {}
    from scipy.spatial import KDTree

    ids = sorted(positions, key=key_of)
    ra, dec = np.radians([positions[name] for name in ids]).T
    points = np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    tree, radius = KDTree(points), np.radians(SPLIT_ID_ARCSECONDS / 3600)
    joined: dict[str, str] = {}
    # Asking for all pairs at once would be quadratic where many ids share one position.
    for place, name in enumerate(ids):
        if name not in joined:
            for other in tree.query_ball_point(points[place], radius, return_sorted=True):
                if other > place:
                    joined.setdefault(ids[other], name)
    return joined
