"""AnnData's own formats: h5ad files, and zarr stores, also zipped or as the table of a SpatialData store."""

import re
import warnings
import zipfile
from pathlib import Path

import anndata as ad
import zarr

from cytokey.errors import CytokeyError, DataError
from cytokey.io.spatialdata import table_at, with_unit
from cytokey.io.store import remember, with_one_index

_OBS_GROUP = re.compile(r"(|.*/)obs/(?:\.zgroup|zarr\.json)")


def read(path: Path) -> ad.AnnData:
    """The data as it was saved."""
    try:
        if path.suffix.lower() == ".zip":
            return _read_zipped(path)
        seen = remember(store := table_at(path))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Object at .* is not recognized")  # Other tools' files in the folder.
            adata = with_unit(ad.read_zarr(store), store) if store.is_dir() else ad.read_h5ad(store)
        return seen.hand_to(with_one_index(adata))
    except CytokeyError:
        raise
    except MemoryError:
        raise DataError(f"{path} does not fit into memory. Use `cytokey run`, which reads it in blocks.") from None
    except Exception as error:  # Damage surfaces as almost any error of h5py, zarr or their codecs.
        raise DataError(
            f"{path} cannot be read as AnnData: it is empty, cut short or something else ({error}). "
            "Copy or save it again."
        ) from error


def _read_zipped(path: Path) -> ad.AnnData:
    """The AnnData may be the archive itself, a folder in it, or the table of a SpatialData store."""
    with zarr.storage.ZipStore(path, mode="r") as archive, zipfile.ZipFile(path) as listing:
        found = {match[1] for name in listing.namelist() if (match := _OBS_GROUP.fullmatch(name))}
        folders = [folder for folder in found if "/uns/" not in f"/{folder}"]
        if len(folders) != 1:
            remedy = "Unpack it, and name one." if folders else "For Xenium's own archives, name the output folder."
            raise DataError(f"{path} holds {'several' if folders else 'no'} AnnData. {remedy}")
        return ad.read_zarr(zarr.open_group(archive, mode="r", path=folders[0], use_consolidated=False))
