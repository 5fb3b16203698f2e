"""Matching ids by their place on the sky."""

from collections.abc import Mapping, Sequence

import numpy as np

from misspec.io.curves.measurements import key_of


def same_stars(circles: Mapping[str, Sequence[float]]) -> dict[str, str]:
    """For each id that lies in the circle of a lower one, the lowest such id.

    A circle is a right ascension and a declination in degrees, and a radius in arcseconds.
    """
    if len(circles) < 2:
        return {}
    from scipy.spatial import KDTree

    ids = sorted(circles, key=key_of)
    ra, dec, radius = np.radians(np.array([circles[name] for name in ids]) / [1, 1, 3600]).T
    points = np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    tree = KDTree(points)
    joined: dict[str, str] = {}
    # Asking for all pairs at once would be quadratic where many ids share one position.
    for place, name in enumerate(ids):
        if name not in joined:
            for other in tree.query_ball_point(points[place], radius[place], return_sorted=True):
                if other > place:
                    joined.setdefault(ids[other], name)
    return joined
