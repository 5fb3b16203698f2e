"""Models: expressions, callables and ready-made families, with their derivatives."""

from misspec.models.expression import evaluate_text
from misspec.models.families import Harmonic, Linear, Polynomial
from misspec.models.named import (
    Binding,
    BrokenLine,
    DampedWave,
    DoseResponse,
    Exponentials,
    Growth,
    Keplerian,
    MichaelisMenten,
    Peaks,
    PowerLaw,
)
from misspec.models.network import Network
from misspec.models.parser import names_in, split_formula

__all__ = [
    "Binding",
    "BrokenLine",
    "DampedWave",
    "DoseResponse",
    "Exponentials",
    "Growth",
    "Harmonic",
    "Keplerian",
    "Linear",
    "MichaelisMenten",
    "Network",
    "Peaks",
    "Polynomial",
    "PowerLaw",
    "evaluate_text",
    "names_in",
    "split_formula",
]
