"""10x Genomics matrices, versions 2 and 3: an HDF5 file, or a Matrix Market file with its features and barcodes."""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.io.assemble import assemble, companion
from cytokey.io.formats import stores
from cytokey.io.matrix_market import read_matrix_market
from cytokey.io.sparse import as_counts
from cytokey.text import read_text, split_rows

_MATRIX_NAME = r"(matrix)?\.mtx"


def read(path: Path) -> ad.AnnData:
    """Genes in `X`, and antibodies in `obsm["protein"]`."""
    if ".mtx" in map(str.lower, path.suffixes[-2:]):
        return _read_mtx(path)
    try:
        with h5py.File(path) as file:
            return stores.read(path) if "obs" in file and "var" in file else _read_h5(file)
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise DataError(
            f"{path} cannot be read as a 10x matrix: it is empty, cut short or something else ({error}). "
            "Copy it again, or name the file called filtered_feature_bc_matrix.h5."
        ) from error


def _read_h5(file: h5py.File) -> ad.AnnData:
    if "matrix" in file:
        features = file["matrix/features"]
        fields = {"gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
        columns = {name: _texts(features[field]) for name, field in fields.items() if field in features}
        var = pd.DataFrame(columns, index=_texts(features["name"]))
        adata = assemble(_counts(file["matrix"]), _texts(file["matrix/barcodes"]), var)
        if "protein" in adata.obsm and "protein_scaling_factor" in file.attrs:  # Xenium stores intensities as integers.
            adata.obsm["protein"] /= np.asarray(file.attrs["protein_scaling_factor"], dtype=np.float32).item()
        return adata
    genomes = [
        ad.AnnData(
            _counts(group),
            obs=pd.DataFrame(index=_texts(group["barcodes"])),
            var=pd.DataFrame({"gene_ids": _texts(group["genes"]), "genome": name}, index=_texts(group["gene_names"])),
        )
        for name, group in file.items()
        if isinstance(group, h5py.Group)
    ]
    whole = genomes[0] if len(genomes) == 1 else ad.concat(genomes, axis=1, join="outer")
    return assemble(whole.X.tocsr(), whole.obs_names, whole.var)


def _counts(group: h5py.Group) -> sp.csr_matrix:
    # Features by cells in CSC is cells by features in CSR.
    n_features, n_cells = map(int, group["shape"][:])
    counts = sp.csr_matrix(
        (as_counts(group["data"][:]), group["indices"][:], group["indptr"][:]), (n_cells, n_features)
    )
    counts.check_format()
    counts.sum_duplicates()
    return counts


def _texts(dataset: h5py.Dataset) -> np.ndarray:
    return dataset.asstr("utf-8")[:] if h5py.check_string_dtype(dataset.dtype) else dataset[:].astype(str)


def _read_mtx(path: Path) -> ad.AnnData:
    features, barcodes = _beside(path, "features|genes"), _beside(path, "barcodes")
    var = _read_features(features)
    cells = [line.split("\t")[0].strip('" ') for line in read_text(barcodes).splitlines() if line.strip()]
    matrix = read_matrix_market(path)
    if matrix.shape != (len(var), len(cells)):
        raise DataError(
            f"{path} has {matrix.shape[0]:,} rows and {matrix.shape[1]:,} columns, but {features.name} lists "
            f"{len(var):,} features and {barcodes.name} {len(cells):,} cells. "
            "The three files must be whole and of one run, and the two lists have no header."
        )
    return assemble(matrix.T.tocsr(), cells, var)


def _read_features(path: Path) -> pd.DataFrame:
    """Rows of id, name and type. Version 2 has no types, and files made by other tools may have names alone."""
    text = read_text(path)
    first_line = text.lstrip().partition("\n")[0]
    separator = next((separator for separator in "\t;," if separator in first_line), "\t")
    rows = [cells for _, cells in split_rows(text, separator, path)]
    var = pd.DataFrame({"gene_ids": [row[0] for row in rows]}, index=[row[:2][-1] for row in rows])
    if any(len(row) > 2 for row in rows):
        if short := next((row for row in rows if len(row) < 3), None):
            raise DataError(f"{path}: the row of {short[0]!r} has no feature type. It is cut short. Copy it again.")
        var["feature_types"] = [row[2] for row in rows]
    return var


def _beside(path: Path, names: str) -> Path:
    if found := companion(path, _MATRIX_NAME, rf"[._-]?({names})\.(tsv|txt)"):
        return found
    raise DataError(f"{path}: {names.split('|')[0]}.tsv is missing. Put it into the same folder, gzipped or not.")
