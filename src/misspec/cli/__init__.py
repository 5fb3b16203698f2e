"""The `misspec` command. Its modules import nothing heavy until a command runs."""

from misspec.cli.app import main

__all__ = ["main"]
