"""Records for the path of every fit, where the standard library's own are too slow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, dataclass_transform

Value = TypeVar("Value")


@dataclass_transform(field_specifiers=(field,), frozen_default=True)
def record(kind: type[Value]) -> type[Value]:
    """A dataclass that only the type checker keeps frozen, and so is built four times as fast."""
    return dataclass(kind)


class lazy(Generic[Value]):
    """An attribute that is computed when first read.

    Python 3.11's `cached_property` would let one thread at a time compute it, for any object.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
