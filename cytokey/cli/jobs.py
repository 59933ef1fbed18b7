"""What the commands that work on counts share: check the targets, open the data, do the work and write the results."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any, cast

from cytokey.cli.options import Axis
from cytokey.errors import CytokeyError
from cytokey.files import StrPath, is_zarr, require_writable

if TYPE_CHECKING:
    from anndata import AnnData

    from cytokey.api.recording import Result
    from cytokey.api.stream import Streamed
    from cytokey.engine.model import Model
    from cytokey.spec.pipeline import Pipeline

MOST_CELLS_AT_ONCE = 2_000_000
"""Their ids and results take about a gigabyte."""

# The tables of a vendor's export that have a suffix which results can have, too.
_VENDOR_TABLE = re.compile(
    r"(^cells|exprMat_file|metadata_file|cell_by_gene|cell_metadata|barcodes|features|genes)\.(csv|tsv|parquet)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Job:
    """The files of a command. Making one checks them, so that no long run ends at a target that it cannot write."""

    data: Sequence[Path]
    out: Path | None
    force: bool = False
    report: Path | None = None
    save_model: Path | None = None
    cell_groups: Path | None = None
    cells_in: Axis | None = None
    stream: bool | None = None
    scheduler: str | None = None

    graph: str | None = None
    """The user's own graph, with which the data is loaded and not streamed."""

    reads: Sequence[StrPath] = ()
    """Other inputs, such as the document or the model."""

    proteins: str | None = None

    beside: Sequence[Path] = ()
    """Further files that go with `out`."""

    def __post_init__(self) -> None:
        from cytokey.io import require_output

        named = {"-o": self.out, "--report": self.report, "--save-model": self.save_model}
        named |= {"--cell-groups": self.cell_groups} | {f"-o, for {path.name},": path for path in self.beside}
        targets = {option: path.expanduser() for option, path in named.items() if path}
        for (option, path), (other, other_path) in combinations(targets.items(), 2):
            if _overlap(path, other_path):
                raise CytokeyError(f"{option} and {other} both write to {path}. Give each its own path.")
        for option, path in targets.items():
            self._require_apart_from_inputs(option, path)
            (require_output if option == "-o" else require_writable)(path, force=self.force)
            try:
                TemporaryFile(dir=path.resolve().parent).close()
            except OSError as error:
                raise CytokeyError(f"{path} cannot be written: {error.strerror}. Choose another folder.") from error
        for option, suffixes in (("--report", (".html", ".htm")), ("--cell-groups", (".csv",))):
            if option in targets and targets[option].suffix.lower() not in suffixes:
                raise CytokeyError(f"{option} {targets[option]}: end the name in {suffixes[0]}.")
        if self.scheduler and (self.stream is False or self.graph):
            raise CytokeyError("With --scheduler, workers read the data in blocks. Leave out --no-stream and --graph.")

    def require_groups_from(self, pipeline: Pipeline) -> None:
        """Refuse --cell-groups where no step would give any."""
        from cytokey.results import result_type

        if self.cell_groups and all(result_type(step.do).calls_suffix is None for step in pipeline.steps.values()):
            raise CytokeyError("--cell-groups needs cell types, and gene sets give only modes. Leave it out.")

    @contextmanager
    def opened(self) -> Iterator[AnnData]:
        """The data, to work on."""
        from cytokey.data.ids import compact
        from cytokey.data.opening import open_data
        from cytokey.io.spatialdata import table_at
        from cytokey.io.store import remember

        if is_to_store := self.out and names_store(self.out):
            remember(table_at(self.out.expanduser()))
        stream = self.stream
        if stream is None and (self.scheduler or self.graph):
            stream = not self.graph
        with self._working():
            adata = open_data(self.data, stream=stream, cells_in=cast(Any, self.cells_in), proteins=self.proteins)
            if not is_to_store:
                adata.obs_names = compact(adata.obs_names)
            yield adata

    def run(self, spec: Pipeline | Model, *, report_markers: bool = True, **options: Any) -> None:
        """Run a pipeline or apply a model, write all that was asked for, and print the summary."""
        import cytokey as ck

        out = cast(Path, self.out)
        result: Result | Streamed
        if self._goes_by_file(spec.document if isinstance(spec, ck.Model) else spec):
            options.pop("graph", None)
            with self._working():
                result = ck.stream(self.data, spec, out, force=self.force, **options)
        else:
            with self.opened() as adata:
                result = (
                    ck.apply(adata, spec, **options) if isinstance(spec, ck.Model) else ck.run(adata, spec, **options)
                )
            ck.write(result.adata, out, force=self.force, key=result.key)
        if self.save_model:
            result.model.save(self.save_model, force=self.force)
        if self.report:
            ck.write_report(adata, self.report, key=options["key_added"], markers=report_markers, force=self.force)
        if self.cell_groups:
            ck.write(adata, self.cell_groups, force=self.force, key=options["key_added"], cell_groups=True)
        print(result)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """On the cluster, if there is one. Notes that a summary has are not also warned of."""
        from cytokey.api.suggest import FitNote
        from cytokey.data import DataNote
        from cytokey.engine.dask_cluster import connected

        with (
            connected(self.scheduler) if self.scheduler else nullcontext(),
            warnings.catch_warnings(action="ignore", category=DataNote),
        ):
            warnings.simplefilter("ignore", FitNote)
            yield

    def _goes_by_file(self, pipeline: Pipeline) -> bool:
        """Whether the study is too large to hold, and nothing that was asked for needs all its cells at once."""
        from cytokey.api.stream import needing_all_cells
        from cytokey.data.opening import can_stream, study_files

        out = cast(Path, self.out)
        can_grow = out.suffix.lower() == ".parquet" if self.scheduler else not names_store(out)
        needs_all = self.report or self.cell_groups or self.graph or self.stream is False or needing_all_cells(pipeline)
        if (
            needs_all
            or not can_grow
            or len(self.data) < 2
            or not all(can_stream(path.expanduser()) for path in self.data)
        ):
            return False
        return sum(file.n_barcodes for file in study_files(self.data)) > MOST_CELLS_AT_ONCE

    def _require_apart_from_inputs(self, option: str, target: Path) -> None:
        """The one input that may be replaced is a single store, by the same store with the results in it."""
        may_replace = option == "-o" and names_store(target)
        data = [path.expanduser() for path in self.data]
        for source in (*data, *(Path(path).expanduser() for path in self.reads)):
            if may_replace and [source] == data and source.exists() and _same(source, target):
                continue
            if source.exists() and _would_harm(target, source, is_data=source in data):
                raise CytokeyError(f"{option} {target} would overwrite the input {source}. Choose another path.")


def _would_harm(target: Path, source: Path, *, is_data: bool) -> bool:
    """Results may go among the files of a vendor's export, but not in the place of one, and not into a zarr store."""
    from cytokey.io.store import is_store

    if is_store(source) or not is_data:
        return _overlap(source, target)
    is_beside = _within(target, source) if source.is_dir() else _same(target.parent, source.parent)
    return _within(source, target) or (is_beside and target.exists() and bool(_VENDOR_TABLE.search(target.name)))


def names_store(path: Path) -> bool:
    return path.suffix.lower() in (".h5ad", ".zarr") or is_zarr(path.expanduser())


def _same(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _within(inner: Path, outer: Path) -> bool:
    return any(_same(place, outer) for place in (inner, *inner.resolve().parents))


def _overlap(one: Path, other: Path) -> bool:
    return _within(one, other) or _within(other, one)
