"""The exceptions that users meet."""

from collections.abc import Iterable
from importlib import import_module
from numbers import Integral
from types import ModuleType


class MisspecError(Exception):
    """Trouble that one line of text explains; the command prints that line alone."""


class InputError(MisspecError, ValueError):
    """Data or options that cannot be used as given."""


class FitError(MisspecError, RuntimeError):
    """A single fit that has no estimate to return."""


class FitWarning(UserWarning):
    """A single fit whose status is not "ok"."""


class MissingExtraError(MisspecError, ImportError):
    """A feature whose optional dependency is not installed."""


def unknown_choice(option: str, value: object, choices: Iterable[str]) -> InputError:
    return InputError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def checked_count(value: object, name: str, most: int, least: int = 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra: in misspec's folder, pip install \".[{extra}]\""
        ) from error
