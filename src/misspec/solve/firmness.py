"""How firmly the data hold a fit in its valley."""

import numpy as np

from misspec.arrays import Floats
from misspec.solve.linearization import linearize
from misspec.solve.problems import Problems
from misspec.solve.roles import ParameterRoles


def least_stake(problems: Problems, roles: ParameterRoles, params: Floats) -> Floats:
    """The least rise (m,) in rss from losing any one width, rate or term, by the tangent plane."""
    lone = [term.amplitudes[0] for term in roles.summands if len(term.amplitudes) == 1]
    chosen = roles.scales + lone
    basis = linearize(problems, params, rows=False).basis[:, chosen] / params[:, chosen, None]
    return 1 / np.vecdot(basis, basis).max(-1, initial=0.0)
