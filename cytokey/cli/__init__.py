"""The `cytokey` command. Commands import the library inside their functions, to start quickly."""

import io
import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from cytokey import __version__
from cytokey.cli import commands
from cytokey.errors import CytokeyError
from cytokey.files import exiting_on_signals

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cytokey {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Cell types from marker genes, and modes of pathway activity, for single-cell and spatial counts."""


for module in pkgutil.iter_modules(commands.__path__):
    command = import_module(f"{commands.__name__}.{module.name}").command
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=module.name)
    else:
        app.command(module.name)(command)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Exits with 0 on success, 1 for bad input and 2 for bad usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal without UTF-8 still gets the rest of a label.
    try:
        with warnings.catch_warnings(), exiting_on_signals():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            app(arguments, prog_name="cytokey")
    except (CytokeyError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
