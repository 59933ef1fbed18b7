"""What `stream` does with each file of a study, here or on a Dask worker: first sample it, and later score it."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from anndata import AnnData, settings

from cytokey.api.apply import purpose_of, score_with
from cytokey.api.progress import Progress
from cytokey.api.recording import prefixes_of
from cytokey.data import DataOptions, Dataset
from cytokey.data.choice import Purpose
from cytokey.data.ids import compact, save_hashes
from cytokey.data.opening import StudyFile
from cytokey.data.thinning import thinned
from cytokey.engine.executor import generator
from cytokey.engine.model import Model
from cytokey.engine.op import Op
from cytokey.errors import DataError
from cytokey.files import part_path
from cytokey.io import cell_tables
from cytokey.io.cell_tables import Columns
from cytokey.io.streaming import contents_of
from cytokey.io.writing import write, write_rows
from cytokey.results import Tally, droplet_column, joined_key, result_type, without_droplets

_settings_lock = threading.Lock()
"""To cut or write an AnnData, anndata changes settings of the whole process for a while."""


class Sampled(NamedTuple):
    """A file, and what a first look at it left in the scratch folder."""

    file: StudyFile
    sample: Path
    hashes: Path
    n_droplets: int


class Scored(NamedTuple):
    tallies: dict[tuple[str, str], Tally]
    """By step and name."""

    columns: Columns
    """The file's rows of the table, unless they have been written as a part."""


@dataclass(frozen=True)
class Sampler:
    """Writes a share of a file's cells as a small file of the same name."""

    options: DataOptions
    purpose: Purpose
    share: float
    seed: int
    batch: str | None

    labels: tuple[str, ...]
    """The columns of `obs` by whose values a step picks its cells."""

    scratch: Path

    def __call__(self, file: StudyFile) -> Sampled:
        (folder := self.scratch / str(file.number)).mkdir(exist_ok=True)  # A lost worker may have begun.
        sample, hashes = folder / f"{file.path.stem}.h5ad", folder / "ids.npy"
        with _opened(file) as adata:
            data = Dataset.of(adata, self.options, self.purpose)
            with data.reading():
                study = data.study(batch=self.batch or data.stained_apart, obs_columns=self.labels)
            rows = thinned(study, self.share * adata.n_obs, generator(self.seed, f"file {file.number}"))
            with _settings_lock:
                chosen = adata[np.flatnonzero(~data.is_droplet)[rows]].copy()
                chosen.obs_names = chosen.obs_names.astype(object)
                write(chosen, sample, force=True)
            save_hashes(adata.obs_names, hashes)
        return Sampled(file, sample, hashes, adata.n_obs - study.n_cells)


@dataclass(frozen=True)
class Scorer:
    """Gives a file's rows of the table, with the columns and categories of every other file's."""

    ordered: list[Op]
    """The model's operations, inputs first. Coming first, they keep pickling shallow however deep a tree is."""

    model: Model
    options: DataOptions
    batch: str | None
    key: str
    ids_repeat: bool
    has_droplets: bool

    parts: Path | None
    """The folder to write the rows to, in the place of returning them."""

    def __call__(self, sampled: Sampled) -> Scored:
        file, options = sampled.file, replace(self.options, keep_droplets=not sampled.n_droplets)
        with _opened(file) as adata:
            adata.obs_names = compact(adata.obs_names)
            data = Dataset.of(adata, options, purpose_of(self.model))
            result, _ = score_with(self.model, data, self.batch, self.key, Progress())
        with _settings_lock:
            cells = without_droplets(adata, self.key)
        steps = [replace(step, adata=cells) for step in result.steps.values()]
        tallies = {(step.name, name): count() for step in steps for name, count in step.tallies().items()}
        if self.has_droplets:
            adata.uns[self.key]["droplets"] = column = droplet_column(self.key)
            adata.obs[column] = data.is_droplet
        columns = self._columns(adata, file)
        if self.parts is None:
            return Scored(tallies, columns)
        write_rows([columns], part_path(self.parts, file.number), ".parquet")
        return Scored(tallies, {})

    def _columns(self, adata: AnnData, file: StudyFile) -> Columns:
        for step, prefix in prefixes_of(self.key, self.model.document).items():
            for suffix, score in self.model.outputs[step].obs.items():
                if score.names is not None:
                    column = joined_key(prefix, suffix)
                    adata.obs[column] = adata.obs[column].cat.set_categories(list(dict.fromkeys(score.names)))
        columns = cell_tables.results(adata, self.key)
        return columns | {"cell_id": f"{file.name}_" + columns["cell_id"]} if self.ids_repeat else columns


def for_table(model: Model) -> Model:
    """Without what a table of cells leaves out, which would take most of the memory."""
    outputs = {}
    for name, output in model.outputs.items():
        left_out = result_type(model.document.steps[name].do).unexported
        outputs[name] = replace(output, obsm={key: score for key, score in output.obsm.items() if key not in left_out})
    return replace(model, outputs=outputs)


@contextmanager
def quick_collections() -> Iterator[None]:
    """Garbage is collected before each file, while all threads wait. It need not be sought among older objects."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


@contextmanager
def _opened(file: StudyFile) -> Iterator[AnnData]:
    """Errors meanwhile name the file, and nothing of it is kept afterwards."""
    gc.collect()  # The parts of an AnnData refer to each other, so earlier files would linger.
    try:
        # anndata's search for repeated ids takes longer than reading them, and `stream` makes its own.
        with _settings_lock, settings.override(check_uniqueness=False):
            adata = file.open()
        yield adata
    except DataError as error:
        if str(file.store.path) in str(error):
            raise
        raise DataError(f"{file.path}: {error}") from None
    finally:
        contents_of.cache_clear()  # It would keep counts that are stored by gene, since those are read whole.
