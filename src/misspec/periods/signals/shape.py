"""A kind of periodic signal: the interface that the search's own shapes and a user's fill in."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from misspec.arrays import Floats
from misspec.errors import InputError

PHASES = 1024  # Samples in one cycle of a shape: twenty across the narrowest eclipse.
MODES = 2  # The ways in which each shape is expected to vary from star to star.
MOST_SHAPES = 100


@dataclass(frozen=True, kw_only=True)
class Shape(ABC):
    """Subclass this with a `name` and a `profile`, and pass an instance in `shapes=`.

    Attributes:
        first, second: The mean and standard deviation, over stars, of the profile's arguments.
        weight: How common the kind is; the search's own kinds add up to about 1.
        roughness: The size of what the profile leaves out, relative to its amplitude.
        stretch: The share by which features at phases 0 and 1/2 may be wider or narrower.
        period: The usual period in days, and the standard deviation of its logarithm.
        any_period: The share of such sources that may have any period instead.
    """

    first: tuple[float, float] = (0.0, 0.0)
    second: tuple[float, float] = (0.0, 0.0)
    weight: float = 0.1
    roughness: float = 0.05
    stretch: float = 0.0
    period: tuple[float, float] = (1.0, 1.0)
    any_period: float = 1.0

    def __post_init__(self) -> None:
        """A subclass may also set any attribute in its body, as it sets its name."""
        for each in fields(Shape):
            if getattr(self, each.name) == each.default:
                object.__setattr__(self, each.name, getattr(type(self), each.name))

    @property
    @abstractmethod
    def name(self) -> str:
        """What results and summaries call it."""

    @property
    def has_dips(self) -> bool:
        """Whether the epoch is that of the deepest dip, which is then measured too."""
        return False

    @abstractmethod
    def profile(self, phase: Floats, first: float, second: float, /) -> Floats:
        """One cycle in magnitudes (larger is fainter), of any mean and amplitude."""

    def with_modes(self) -> Floats:
        """The mean profile, and its change when each argument moves by a standard deviation."""

        def standard(first: float, second: float) -> Floats:
            cycle = np.asarray(self.profile(np.arange(PHASES) / PHASES, first, second), float)
            return (cycle - cycle.mean()) / cycle.std()

        (first, first_sd), (second, second_sd) = self.first, self.second
        return np.array(
            [
                standard(first, second),
                standard(first + first_sd / 2, second) - standard(first - first_sd / 2, second),
                standard(first, second + second_sd / 2) - standard(first, second - second_sd / 2),
            ]
        )


def checked_shapes(shapes: Iterable[Shape] | None) -> tuple[Shape, ...]:
    """A user's shapes."""
    shapes = () if shapes is None else shapes
    listed = tuple(shapes) if isinstance(shapes, Iterable) else (shapes,)
    if len(listed) > MOST_SHAPES:
        raise InputError(f"{len(listed)} shapes are over the limit of {MOST_SHAPES}")
    for shape in listed:
        if not isinstance(shape, Shape):
            raise InputError(f"shapes must hold instances of misspec.Shape, not {shape!r}")
        if not np.isfinite(np.hstack([getattr(shape, each.name) for each in fields(Shape)])).all():
            raise InputError(f"the shape {shape.name!r} has an attribute that is not finite")
        if not min(shape.weight, shape.roughness, *shape.period) > 0 < shape.any_period <= 1:
            raise InputError(
                f"the shape {shape.name!r} needs a positive weight, roughness and period, "
                "and any_period above 0 and at most 1"
            )
        with np.errstate(all="ignore"):
            cycles = shape.with_modes()
        if cycles.shape[1:] != (PHASES,) or not np.isfinite(cycles).all():
            raise InputError(
                f"the profile of {shape.name!r} must give a finite value at each phase, and vary"
            )
    return listed
