"""A study too large to hold: fit on a sample of every file, then score the files in turn and write as they come."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from cytokey.api.apply import apply, purpose_of
from cytokey.api.by_file import Sampled, Sampler, Scored, Scorer, for_table, quick_collections
from cytokey.api.documents import pipeline_of
from cytokey.api.progress import progress
from cytokey.api.recording import Result
from cytokey.api.run import run
from cytokey.data import DataNote, DataOptions, droplet_note
from cytokey.data.choice import Purpose
from cytokey.data.ids import any_repeats
from cytokey.data.matrices import matrices_of
from cytokey.data.opening import allowing_repeated_names, open_data, study_files
from cytokey.engine.dask_cluster import active_client, cluster_map
from cytokey.engine.model import Model
from cytokey.engine.op import in_order
from cytokey.engine.threads import overlapped_map, use_threads
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, atomic_path
from cytokey.io.cell_tables import Columns
from cytokey.io.writing import table_suffix, write_rows
from cytokey.registry.resolve import Source
from cytokey.results import DEFAULT_KEY, summary
from cytokey.spec.arguments import keywords_of, plain, require_known
from cytokey.spec.pipeline import Pipeline
from cytokey.steps.compare import CompareStep

SAMPLE_CELLS = 300_000
"""Fifteen times the landmarks, so that those can still favour rare cells."""

Totals = dict[str, dict[str, Counter[Any]]]
"""By step, and then by the name of a tally."""


@dataclass(frozen=True, repr=False)
class Streamed:
    """What `stream` returns. Print it for a summary.

    Attributes
    ----------
    model
        What was fitted, to save or to pass to `apply`.
    path
        The table.
    n_cells
        Its number of rows.
    """

    model: Model
    path: Path
    n_cells: int
    _summary: str

    def __repr__(self) -> str:
        return f"<cytokey result: {', '.join(self.model.outputs)} on {self.n_cells:,} cells, in {self.path}>"

    def __str__(self) -> str:
        return self._summary


def stream(
    files: StrPath | Sequence[StrPath],
    spec: Source | Model,
    out: StrPath,
    *,
    force: bool = False,
    key_added: str = DEFAULT_KEY,
    threads: int | None = None,
    **options: Any,
) -> Streamed:
    """Score any number of files into one table, in memory that depends on the largest file alone.

    The fit is on about 300,000 cells, taken from all files and batches.

    Parameters
    ----------
    files
        The h5ad files or zarr stores of one study.
    spec
        What `run` takes, or a `Model` to apply. Niches and comparisons need all cells at once, and are refused.
    out
        The table of cells to write: .parquet, .csv or .tsv. With an active Dask client it must be .parquet, and
        becomes a folder in which the workers write a part for each file.
    force
        Replace what is at `out`.
    key_added, threads, **options
        As in `run`, but for `graph`; or as in `apply`.

    Returns
    -------
    The `model`, and a summary to print. The results are in `out` only.

    Examples
    --------
    >>> import cytokey as ck, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as name:
    ...     ck.write(ck.simulate(500), slide := pathlib.Path(name, "slide.h5ad"))
    ...     ck.stream([slide], "tissue", pathlib.Path(name, "types.parquet")).n_cells
    500
    """
    reading_names = [field.name for field in fields(DataOptions) if field.name != "graph"]
    reading = DataOptions(**{name: plain(options.pop(name)) for name in reading_names if name in options})
    known = [*keywords_of(stream), *reading_names]
    if isinstance(spec, Model):
        require_known(options, [*known, "batch"], "stream")
        pipeline, purpose, work = spec.document, purpose_of(spec), partial(apply, model=spec)
    else:
        pipeline = pipeline_of(spec, options, "stream", known)
        purpose, work = Purpose.of(pipeline), partial(run, spec=pipeline)
    if name := needing_all_cells(pipeline):
        raise CytokeyError(f"Step {name!r} needs all cells at once, so it cannot go file by file. Use `run`.")
    suffix, in_parts, study = table_suffix(out), active_client() is not None, study_files(files)
    if in_parts and suffix != ".parquet":
        raise CytokeyError(f"{out}: Dask workers write their parts as Parquet. End the name in .parquet.")
    n_barcodes, batch = sum(file.n_barcodes for file in study), options.get("batch")

    with atomic_path(out, force=force) as draft:
        share, scratch = SAMPLE_CELLS / max(n_barcodes, 1), Path(mkdtemp(dir=draft.parent))
        fitted_by = batch if isinstance(spec, Model) else pipeline.batch
        sampler = Sampler(reading, purpose, share, pipeline.seed, fitted_by, _labels(pipeline), scratch)
        with _each("sampling", sampler, study, threads) as results:
            sampled: list[Sampled] = list(results)

        passed_on = {name: value for name, value in asdict(reading).items() if name in reading_names}
        passed_on |= {"keep_droplets": True, "key_added": key_added, "threads": threads}
        sample = work(open_data([each.sample for each in sampled], stream=True), **passed_on, **options)

        model, n_droplets = for_table(sample.model), sum(each.n_droplets for each in sampled)
        ids_repeat = len(study) > 1 and any_repeats([each.hashes for each in sampled])
        if in_parts:
            draft.mkdir()
        scorer = Scorer(
            in_order(model.ops, settle=False),
            model,
            replace(reading, layer=_layer(sample)),
            batch if isinstance(spec, Model) else model.document.batch,
            key_added,
            ids_repeat,
            has_droplets=n_droplets > 0,
            parts=draft if in_parts else None,
        )
        totals = _score(scorer, sampled, draft, suffix, threads)

    notes = [droplet_note(n_droplets, n_barcodes)] * bool(n_droplets)
    for note in notes:
        warnings.warn(note, DataNote, stacklevel=2)
    found = [replace(step, totals=totals[name]) for name, step in sample.steps.items()]
    return Streamed(sample.model, Path(out), n_barcodes, "\n\n".join([*notes, summary.as_text(found, key_added)]))


def needing_all_cells(pipeline: Pipeline) -> str | None:
    """The name of the first step that cannot go file by file, if any."""
    steps = pipeline.steps.items()
    return next((name for name, step in steps if step.needs_space or isinstance(step, CompareStep)), None)


def _score(scorer: Scorer, sampled: list[Sampled], draft: Path, suffix: str, threads: int | None) -> Totals:
    totals: Totals = defaultdict(lambda: defaultdict(Counter))

    def tallied(results: Iterator[Scored]) -> Iterator[Columns]:
        for tallies, columns in results:
            for (step, name), tally in tallies.items():
                totals[step][name].update(tally)
            yield columns

    with _each("scoring", scorer, sampled, threads) as results:
        if scorer.parts:
            list(tallied(results))
        else:
            write_rows(tallied(results), draft, suffix)
    return totals


@contextmanager
def _each(stage: str, function: Callable[[Any], Any], files: list[Any], threads: int | None) -> Iterator[Iterator[Any]]:
    """The results for each file in order, from the active Dask client's workers or else from this process."""
    client = active_client()
    mapper = overlapped_map if client is None else partial(cluster_map, client)

    def counted(results: Iterator[Any]) -> Iterator[Any]:
        for done, result in enumerate(results, 1):
            shown.stage(f"{stage}: file {done} of {len(files)}")
            yield result

    with (
        allowing_repeated_names(),
        quick_collections(),
        use_threads(plain(threads)),
        progress(len(files)) as shown,
        closing(mapper(function, files)) as results,
    ):
        yield counted(results)


def _labels(pipeline: Pipeline) -> tuple[str, ...]:
    starts = (getattr(step, "start", None) for step in pipeline.steps.values())
    return tuple(start.column for start in starts if start and start.values)


def _layer(sample: Result) -> str | None:
    """The one that the sample's counts came from. By itself, a file that has more layers might choose another."""
    matrix = matrices_of(sample.adata).get(next(iter(sample.steps.values())).record["matrix"])
    return matrix.layer if matrix else None
