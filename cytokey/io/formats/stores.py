"""AnnData's own formats: h5ad files and zarr stores."""

from pathlib import Path

import anndata as ad

from cytokey.errors import DataError


def read(path: Path) -> ad.AnnData:
    """The data as it was saved."""
    if (path / "tables").is_dir() and not (path / "obs").is_dir():
        raise DataError(f"{path} is a SpatialData store. Name one of the tables in {path / 'tables'}.")
    try:
        return ad.read_zarr(path) if path.is_dir() else ad.read_h5ad(path)
    except MemoryError:
        raise DataError(f"{path} does not fit into memory. Use `cytokey run`, which reads it in blocks.") from None
    except Exception as error:  # Damage surfaces as almost any error of h5py, zarr or their codecs.
        raise DataError(
            f"{path} cannot be read as AnnData: it is empty, cut short or something else ({error}). "
            "Copy or save it again."
        ) from error
