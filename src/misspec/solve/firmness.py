"""How firmly the data hold a fit in its valley."""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles


def least_stake(problems: Problems, roles: ParameterRoles, params: Floats) -> Floats:
    """The least rise (m,) in rss from losing any one width, rate or term, by the tangent plane."""
    lone = [term.amplitudes[0] for term in roles.summands if len(term.amplitudes) == 1]
    # Without a place or another term, the amplitude goes with the rates, and may span decades.
    chosen = roles.scales + (lone if roles.has_place or len(roles.summands) > 1 else [])
    basis = linearize(problems, params, rows=False).basis[:, chosen] / params[:, chosen, None]
    return 1 / np.vecdot(basis, basis).max(-1, initial=0.0)
