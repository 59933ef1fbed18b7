"""A progress bar on stderr, for terminals only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`stage` starts the next stage, and `block` tells how many of a pass's blocks are done."""

    stage: Callable[[str], None] = lambda description: None
    block: Callable[[int, int], None] = lambda done, total: None


@contextmanager
def progress(n_stages: int) -> Iterator[Progress]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield Progress()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(), bars.TimeElapsedColumn(), bars.TextColumn("{task.description}", markup=False))
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        stages, blocks = display.add_task("starting", total=n_stages + 1), display.add_task("", visible=False)
        yield Progress(
            lambda description: display.update(stages, advance=1, description=description),
            lambda done, total: display.update(
                blocks, completed=done, total=total, description=f"block {done} of {total}", visible=done < total
            ),
        )
