"""An AnnData as the engine takes it: its counts, genes and proteins, and only the `obs` columns that a run names."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from cytokey.data.choice import Candidate, Purpose, choose
from cytokey.data.droplets import TRANSCRIPTOME_GENES, empty_droplets, may_hold_droplets
from cytokey.data.matrices import Matrix, X, matrices_of
from cytokey.engine.cells import Cells, Columns, Depth
from cytokey.engine.counts import NotCountsError, checked_sums
from cytokey.engine.space import Space
from cytokey.engine.sparse import as_counts, row_sums, scale_rows
from cytokey.engine.study import ChangedRows, MemoryRows, Rows, RowsWithProteins, Study
from cytokey.engine.threads import parallel_map
from cytokey.errors import DataError, suggestion
from cytokey.markers.channels import is_technical
from cytokey.markers.panel import Panel
from cytokey.results.places import SPATIAL, coordinates, joint_numbers, slide_numbers, usual_slide_columns
from cytokey.spec.base import abridged
from cytokey.spec.lists import PROTEIN_PREFIX
from cytokey.spec.step import COORDINATES, IF_THERE

PROTEIN_KEY = "protein"
STAIN = "Mean."
MAX_BATCHES = 2000


class DataNote(UserWarning):
    """The counts were not simply those in `X`, or not all of them were used."""


@dataclass(frozen=True)
class DataOptions:
    """Where in an AnnData a run finds its input. `run` describes each field."""

    layer: str | None = None
    assume_counts: bool = False
    graph: str | None = None
    proteins: str | None = None
    gene_column: str | None = None
    keep_droplets: bool = False
    slide: str | None = None
    spatial: bool = True


@dataclass(frozen=True, eq=False)
class Dataset:
    """`study` gives the cells in blocks, and `cells` a few of them."""

    adata: AnnData
    options: DataOptions
    source: Candidate
    proteins: pd.DataFrame

    @classmethod
    def of(cls, adata: AnnData, options: DataOptions, purpose: Purpose | None = None) -> "Dataset":
        _require_cells(adata)
        proteins = _protein_table(adata, options.proteins)
        proteins = _with_stains(proteins, adata, (purpose := purpose or Purpose()).genes)
        names = list(map(str, proteins.columns))
        matrices = matrices_of(adata)
        if names and not matrices and not adata.n_vars:  # Antibodies alone need no X.
            matrices = {X: Matrix(X, X, np.empty((adata.n_obs, 0), np.float32), adata.var)}
        candidates = {
            name: Candidate(matrix, names, options.gene_column, options.assume_counts, purpose, options.proteins == X)
            for name, matrix in matrices.items()
        }
        return cls(adata, options, choose(candidates, options.layer), proteins)

    @classmethod
    def as_recorded(cls, adata: AnnData, record: Mapping[str, Any], genes: Collection[str], **given: Any) -> "Dataset":
        """The counts that a step used, as far as the data still has them. `given` options go before its own."""
        options = {name: record.get(name) or None for name in ("assume_counts", "proteins", "gene_column")}
        options |= {name: value for name, value in given.items() if value}
        return cls.of(adata, DataOptions(**options), Purpose(genes, matrix=record.get("matrix")))  # type: ignore[arg-type]

    @property
    def panel(self) -> Panel:
        return self.source.panel

    @cached_property
    def columns(self) -> Columns:
        depth = Depth.of(self.source.sample, self.source.columns.is_rna) if self.source.is_cut_down else None
        technical = tuple(
            int(one)
            for one in np.flatnonzero(self.panel.is_protein)
            if is_technical(self.panel.names[one].removeprefix(PROTEIN_PREFIX))
        )
        return Columns(self.source.feature_of_column, self.panel.is_protein, depth, technical)

    @property
    def genes(self) -> np.ndarray:
        """The features that are RNA."""
        return np.setdiff1d(np.flatnonzero(~self.panel.is_protein), self.source.not_genes)

    @cached_property
    def stained_apart(self) -> str | None:
        """For antibodies alone, the column of `obs` that names slides or samples: each has a gain of its own."""
        if not self.panel.is_protein.all():
            return None
        columns = [self.options.slide] if self.options.slide in self.adata.obs else usual_slide_columns(self.adata)
        sizes = {column: self.adata.obs[column].nunique(dropna=False) for column in columns}
        return max((column for column in sizes if sizes[column] <= MAX_BATCHES), key=sizes.__getitem__, default=None)

    @property
    def allows_fractions(self) -> bool:
        normalisation = self.source.normalisation
        return self.options.assume_counts or not (normalisation is None or normalisation.is_exact)

    def cells(self, rows: np.ndarray) -> Cells:
        """These cells' counts, once checked."""
        counts = self.source.matrix.rows(rows)
        if self.source.normalisation is not None:
            counts = self.source.normalisation.undo(counts)
        if self.proteins.shape[1]:
            with_proteins = RowsWithProteins(MemoryRows.of(counts), self.proteins.iloc[rows].to_numpy(np.float32))
            counts = as_counts(with_proteins.read())
        with self.reading():
            return self._checked(counts)

    def features(self, names: Sequence[str]) -> np.ndarray:
        """The positions of these genes and proteins in `panel`."""
        if ((found := self.panel.find(names)) < 0).any():
            missing = names[int(found.argmin())]
            raise DataError(f"The data has no gene {missing!r}. {suggestion(missing, self.panel.names)}")
        return found

    def _column(self, name: str) -> Any:
        """One of `obs`, one of the `COORDINATES`, or as "table/column" one of an earlier result in `obsm`."""
        if name in COORDINATES:
            return coordinates(self.adata, SPATIAL)[0][:, COORDINATES.index(name)]
        if (optional := name.removesuffix(IF_THERE)) != name:
            return self._column(optional) if optional in self.adata.obs else np.float32(np.nan)
        if name in self.adata.obs or "/" not in name:
            return _entry(self.adata.obs, "obs", name).array
        table, column = name.split("/", 1)
        if table not in self.adata.obsm:
            raise DataError(
                f"The data has neither obs[{name!r}] nor obsm[{table!r}]. Run the step that writes it first."
            )
        return _entry(self.adata.obsm[table], f"obsm[{table!r}]", column).array

    def blocks(self) -> Iterator[tuple[slice, Cells]]:
        """All barcodes, block by block, in this process."""
        start = 0
        with self.reading():
            for part in self._parts:
                yield slice(start, start := start + part.n_cells), self._checked(as_counts(part.read()))

    def _checked(self, counts: sp.csr_array) -> Cells:
        n_cells = counts.shape[0]
        cells = Cells(counts, self.columns, np.zeros(n_cells, np.int16), pd.DataFrame(index=range(n_cells)))
        checked_sums(self.allows_fractions, cells)
        return cells

    def study(self, *, batch: str | None = None, obs_columns: Sequence[str] = ()) -> Study:
        """All cells but the empty droplets."""
        adata, options, matrix = self.adata, self.options, self.source.matrix
        if adata.isbacked and adata.is_view:
            raise DataError(
                "A subset of a backed AnnData cannot take results. Run on all of it, or on its .to_memory()."
            )
        if options.graph is not None and not matrix.is_in_memory:
            raise DataError(
                f"graph={options.graph!r} links cells across blocks, so it needs the counts in memory, and these are "
                "streamed. Leave it out to use cytokey's own graph, or load the data (--no-stream on the command line)."
            )
        obs = pd.DataFrame({name: self._column(name) for name in obs_columns}, range(adata.n_obs))
        study = Study(
            self._parts,
            self.columns,
            obs,
            *_batches(adata, batch),
            assume_counts=self.allows_fractions,
            mapper=matrix.mapper(),
        )
        if self.is_droplet.any():
            study = study.only(~self.is_droplet)
        study = replace(study, space=self._space(batch))
        return (
            study
            if options.graph is None
            else replace(study, own_graph=_own_graph(adata, options.graph, ~self.is_droplet))
        )

    def _space(self, batch: str | None) -> Space | None:
        adata, options = self.adata, self.options
        positions, placed = coordinates(adata, SPATIAL, with_depth=True)
        if options.slide not in (None, self.stained_apart) and not (options.spatial and len(placed)):
            cause = f"the data has none in obsm[{SPATIAL!r}]" if options.spatial else "their use is switched off"
            raise DataError(f"slide={options.slide!r} says whose coordinates are whose, but {cause}. Leave it out.")
        if not (options.spatial and len(placed)):
            return None
        if options.slide is None:
            slides = slide_numbers(adata, positions, batch)
        else:
            slides = joint_numbers([_entry(adata.obs, "obs", options.slide)])
        return Space.of(positions[~self.is_droplet], slides[~self.is_droplet])

    @cached_property
    def is_droplet(self) -> np.ndarray:
        """Whether each barcode is an empty droplet."""
        source, n_cells = self.source, self.adata.n_obs
        is_in_question = source.rank < 2 and not self.options.keep_droplets
        if (
            not (is_in_question and may_hold_droplets(row_sums(source.sample, source.columns.is_rna)))
            or self._is_imaging_panel
        ):
            return np.zeros(n_cells, bool)
        columns, obs = replace(self.columns, depth=None), pd.DataFrame(index=range(n_cells))
        mapper, batch = source.matrix.mapper(), np.zeros(n_cells, np.int16)
        return empty_droplets(
            Study(self._parts, columns, obs, batch, assume_counts=self.allows_fractions, mapper=mapper)
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around work on the counts. It names the matrix whose values are refused, and notices a file that changes."""
        try:
            yield
        except NotCountsError as error:
            if len(gaps := self.proteins.columns[~np.isfinite(self.proteins.astype(float)).all()]):
                raise DataError(
                    f"The antibody {gaps[0]!r} has missing or infinite values. Leave out those cells, or that antibody."
                ) from None
            remedy = "Start again from the raw counts."
            if error.fractional:
                remedy += " If these are counts after ambient correction, pass assume_counts=True (--assume-counts)."
            raise DataError(
                f"{self.source.matrix.name} does not hold raw counts in all cells: {error}. {remedy}"
            ) from None
        self.source.matrix.require_unchanged()

    @property
    def notes(self) -> list[str]:
        """What was done to get at the counts, where that was anything."""
        source, name, notes = self.source, self.source.matrix.name, []
        if source.normalisation is None:
            notes += [f"The counts were taken from {name}."] * (name != X and self.options.layer is None)
        elif source.normalisation.is_exact:
            notes.append(f"The counts were restored from the normalised values in {name}.")
        else:
            notes.append(f"No counts could be restored from the normalised values in {name}, so those were used.")
        if len(source.not_genes):
            notes.append(
                f"These columns are no genes, and were left out: {abridged(tuple(self.panel.names[source.not_genes]))}."
            )
        if self.columns.depth is not None:
            notes.append("The matrix holds little but markers, so depth was judged by how many of them a cell has.")
        if self.options.spatial and SPATIAL in self.adata.obsm and not _has_places(self.adata):
            notes.append(
                f"obsm[{SPATIAL!r}] places no cell, so spill-over is not allowed for. Store x and y as numbers."
            )
        if n_droplets := int(self.is_droplet.sum()):
            notes.append(droplet_note(n_droplets, self.adata.n_obs))
        return notes

    def tell(self, stacklevel: int = 3) -> None:
        """Warn the caller of a public function of each note."""
        for note in self.notes:
            warnings.warn(note, DataNote, stacklevel=stacklevel)

    @property
    def facts(self) -> dict[str, Any]:
        """What a step's record says of its input."""
        options = {key: "" if value is None else value for key, value in vars(self.options).items()}
        return {"matrix": self.source.matrix.name, "notes": "\n".join(self.notes), **options}

    @property
    def _is_imaging_panel(self) -> bool:
        is_panel = len(self.panel.names) <= TRANSCRIPTOME_GENES
        return is_panel and len(coordinates(self.adata, SPATIAL)[1]) == self.adata.n_obs

    @cached_property
    def _parts(self) -> list[Rows]:
        parts, normalisation = self.source.matrix.blocks(), self.source.normalisation
        if normalisation is not None:
            parts = [ChangedRows(part, normalisation.undo) for part in parts]
            if self.source.matrix.is_in_memory:  # Once, and not in every pass.
                parts = list(parallel_map(lambda part: MemoryRows.of(part.read()), parts))
        if not self.proteins.shape[1]:
            return parts
        values, starts = self.proteins.to_numpy(np.float32), accumulate((part.n_cells for part in parts), initial=0)
        return [RowsWithProteins(part, values[at : at + part.n_cells]) for part, at in zip(parts, starts, strict=False)]


def droplet_note(n_droplets: int, n_barcodes: int) -> str:
    return f"{n_droplets:,} of {n_barcodes:,} barcodes are empty droplets, and were left out."


def panel_of(adata: AnnData, options: DataOptions, purpose: Purpose | None = None) -> Panel:
    """The genes and proteins that a run would see. Data without usable counts still has those of `var`."""
    _require_cells(adata)
    try:
        return Dataset.of(adata, options, purpose).panel
    except DataError:
        proteins = list(map(str, _protein_table(adata, options.proteins).columns))
        return Panel.from_var(adata.var, proteins=proteins, gene_column=options.gene_column)


def _require_cells(adata: AnnData) -> None:
    if not isinstance(adata, AnnData):
        raise DataError(f"Expected an AnnData, not {type(adata).__name__}. To open a file, use ck.read.")
    if adata.n_obs == 0:
        raise DataError("The data has no cells. Check the filter or the file that it came from.")


def _has_places(adata: AnnData) -> bool:
    positions, placed = coordinates(adata, SPATIAL)
    return bool(len(placed) == 1 or (positions[placed] != positions[placed[:1]]).any())


def _entry(container: Any, place: str, key: str) -> Any:
    if not isinstance(key, str):
        raise DataError(f"Expected a key of {place}, not {type(key).__name__}. Store it in {place}, and pass its name.")
    if key not in container:
        raise DataError(f"{place} has no {key!r}. {suggestion(key, container)}")
    return container[key]


def _protein_table(adata: AnnData, key: str | None) -> pd.DataFrame:
    key = None if key == X else key
    table = adata.obsm.get(PROTEIN_KEY) if key is None else _entry(adata.obsm, "obsm", key)
    if isinstance(table, pd.DataFrame):
        return table.select_dtypes(["number", "bool"])
    if key is not None:
        raise DataError(f"obsm[{key!r}] has no protein names. Make it a DataFrame with one named column for each.")
    return pd.DataFrame()


def _with_stains(proteins: pd.DataFrame, adata: AnnData, wanted: Collection[str]) -> pd.DataFrame:
    """CosMx has its stains in `obs`. Those that are asked for by name, and that the table lacks, are added to it."""
    stains = {
        name[len(STAIN) :]: name for name in map(str, adata.obs.select_dtypes("number")) if name.startswith(STAIN)
    }
    if not stains:
        return proteins
    known, offered = (Panel.from_var(pd.DataFrame(), proteins=list(names)) for names in (proteins, stains))
    asked = [name for name in wanted if name.startswith(PROTEIN_PREFIX) and known.match(name).feature < 0]
    chosen = [list(stains)[feature] for feature in sorted(offered.features(asked))]
    return proteins.assign(**{stain: adata.obs[stains[stain]].to_numpy() for stain in chosen})


def _batches(adata: AnnData, column: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    if column is None:
        return np.zeros(adata.n_obs, np.int16), ("",)
    codes, names = pd.factorize(_entry(adata.obs, "obs", column), use_na_sentinel=False)
    if len(names) > MAX_BATCHES:
        raise DataError(
            f"obs[{column!r}] has {len(names):,} distinct values, and the limit is {MAX_BATCHES:,} batches. "
            "Name a column of samples or slides."
        )
    return codes.astype(np.int16), tuple(map(str, names))


def _own_graph(adata: AnnData, key: str, kept: np.ndarray) -> sp.csr_array:
    """The user's graph among the kept cells, without links from a cell to itself, and with rows that sum to 1."""
    links = as_counts(_entry(adata.obsp, "obsp", key).astype(np.float32, copy=False))
    if not kept.all():
        links = as_counts(links[kept][:, kept])
    if links.nnz and not 0 <= links.data.min() <= links.data.max() < np.inf:
        raise DataError(f"obsp[{key!r}] has negative or missing weights. Name a graph of connectivities.")
    if (diagonal := links.diagonal()).any():
        links = as_counts(links - sp.diags_array(diagonal))
    return scale_rows(links, 1 / np.maximum(row_sums(links, np.ones(links.shape[1])), 1e-30))
