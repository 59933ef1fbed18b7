"""10x Genomics matrices, versions 2 and 3: an HDF5 file, or a Matrix Market file with its features and barcodes."""

from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.errors import DataError
from cytokey.io.assemble import assemble
from cytokey.io.formats import mtx, stores, visium
from cytokey.io.sparse import as_counts


def read(path: Path) -> ad.AnnData:
    """Genes in `X`, antibodies in `obsm["protein"]`, and Visium's coordinates in `obsm["spatial"]`."""
    adata = read_counts(path)
    if "spatial" not in adata.obsm:
        visium.attach_coordinates(adata, path)
    return adata


def read_counts(path: Path) -> ad.AnnData:
    """The matrix and its lists alone."""
    if ".mtx" in map(str.lower, path.suffixes[-2:]):
        return mtx.read(path)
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
