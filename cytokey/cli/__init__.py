"""The `cytokey` command. Commands import the library inside their functions, to start quickly."""

import io
import sys
import warnings
from typing import Annotated

import typer

from cytokey import __version__
from cytokey.cli import compare_command, data_commands, document_commands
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


app.command("annotate")(data_commands.annotate_command)
app.command("apply")(data_commands.apply_command)
app.command("check")(data_commands.check_command)
app.command("compare")(compare_command.compare_command)
app.command("convert")(document_commands.convert_command)
app.command("demo")(data_commands.demo_command)
app.command("diff")(document_commands.diff_command)
app.command("learn")(data_commands.learn_command)
app.command("niches")(data_commands.niches_command)
app.command("refine")(data_commands.refine_command)
app.command("report")(data_commands.report_command)
app.command("run")(data_commands.run_command)
app.command("schema")(document_commands.schema_command)
app.command("score")(data_commands.score_command)
app.command("show")(document_commands.show_command)
app.command("suggest")(data_commands.suggest_command)
app.command("validate")(document_commands.validate_command)
app.add_typer(document_commands.registry_commands, name="registry")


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
