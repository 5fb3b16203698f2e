"""The commands, and how each kind of failure reaches the user."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from signal import SIGINT, SIGTERM
from typing import Annotated

import typer

from misspec import __version__
from misspec.cli.fit_command import fit
from misspec.cli.learn_command import learn
from misspec.cli.options import note
from misspec.cli.period_command import period
from misspec.cli.reproduce_command import reproduce
from misspec.errors import MisspecError
from misspec.runtime.spelling import options_as_flags
from misspec.runtime.termination import unwinding_on

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (fit, period, learn, reproduce):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Least-squares fits and periods that stay right when the model is only an approximation."""
    if version or context.invoked_subcommand is None:
        print(f"misspec {__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: Sequence[str] | None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), unwinding_on(SIGINT, SIGTERM), options_as_flags():
            warnings.showwarning = _show_warning
            status = app(arguments, prog_name="misspec", standalone_mode=False)
        sys.stdout.flush()
    except MisspecError as error:
        return _fail(str(error))
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        reason = error.strerror or str(error)
        return _fail(f"{error.filename}: {reason}" if error.filename else reason)
    except MemoryError:
        return _fail("there is not enough memory")
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's releases differ in this error's class.
            raise
        return _fail(error.format_message(), 2)
    return int(status or 0)


def _fail(message: str, status: int = 1) -> int:
    note(f"error: {message}")
    return status


def _show_warning(message: object, *where: object, **more: object) -> None:
    note(f"warning: {message}")
