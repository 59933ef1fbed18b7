"""Counts that are corrected for spill-over."""

import scipy.sparse as sp
from anndata import AnnData

from cytokey.data import Dataset
from cytokey.errors import CytokeyError, DataError
from cytokey.results import DEFAULT_KEY
from cytokey.spec.arguments import checks_options
from cytokey.steps.typing.correction import Correction, corrected_layer
from cytokey.steps.typing.result import TypingResult


@checks_options
def correct_spill(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> None:
    """Write each cell's counts, less those expected to be its neighbours', to `layers["cytokey_corrected"]`.

    The values are fractions, none above the count that it came from. `X` is not changed. The layer is held in memory,
    even if the counts are streamed.

    Parameters
    ----------
    adata
        Data that was typed with its coordinates.
    key, step
        The run's `key_added`, and the typing step if there are several.

    Examples
    --------
    >>> import cytokey as ck
    >>> adata = ck.simulate(1000)
    >>> _ = ck.run(adata, "tissue")
    >>> ck.correct_spill(adata)
    >>> bool(adata.layers["cytokey_corrected"].sum() < adata.X.sum())
    True
    """
    typing = TypingResult.find(adata, key, step)
    if not typing.has_spill:
        raise DataError(
            f"Step {typing.name!r} has no estimate of spill-over. Type RNA counts that have coordinates in "
            "obsm['spatial'], with the default method."
        )
    if adata.is_view:
        raise CytokeyError("This is a view of other data, whose layers it shares. Call .copy() on it first.")
    data = Dataset.as_recorded(adata, typing.record, ())
    if not data.source.matrix.var.index.equals(adata.var_names):
        raise DataError("The counts are in `raw`, whose genes are not those of a layer. Type adata.raw.to_adata().")
    correction = Correction.of(typing, data.panel.names)
    blocks = [correction.counts(rows, cells)[:, : adata.n_vars] for rows, cells in data.blocks()]
    adata.layers[corrected_layer(typing)] = sp.csr_matrix(sp.vstack(blocks, format="csr"))
