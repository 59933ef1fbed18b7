"""Modes, their genes, and the groups of cells that they are active in."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError
from cytokey.results import DEFAULT_KEY
from cytokey.results.modes import Modes
from cytokey.spec.gene_sets import GeneSets
from cytokey.tables.grouping import Groups, diversity, long_table, modes_step

SPECIFIC_ABOVE = 1.5
PRESENT_FROM = 0.25


def activity(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """Cells by modes, without the cells that the step did not look at."""
    found = modes_step(adata, key, step)
    return found.activities[found.is_scored]


def modes(adata: AnnData, *, n_genes: int = 10, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A row for each mode, with its leading genes. One that falls as the mode rises has a minus sign."""
    found = modes_step(adata, key, step)
    genes = {
        mode: ", ".join(f"{'-' * (loading < 0)}{gene}" for gene, loading in loadings.items())
        for mode, loadings in found.top_genes(n_genes).items()
    }
    table = found.step.tables["modes"]
    return table.assign(genes=table["mode"].map(genes))


def contributing_genes(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """Each mode's genes whose `contribution`, the squared loading, is above an even share. The largest come first."""
    found = modes_step(adata, key, step)
    by_mode = found.top_genes(len(found.step.tables["loadings"]))
    rows = [(mode, *entry) for mode in found.step.tables["modes"]["mode"] for entry in by_mode.get(mode, {}).items()]
    table = pd.DataFrame(rows, columns=["mode", "gene", "loading"])
    return table.assign(contribution=table["loading"] ** 2)


def mode_gene_sets(
    adata: AnnData,
    modes: str | list[str] | None = None,
    *,
    name: str = "modes",
    key: str = DEFAULT_KEY,
    step: str | None = None,
) -> GeneSets:
    """A document for `ck.save` or `ck.run`, with the contributing genes of all modes, or of those named.

    The genes that rise with a mode make a set of its name. Any that fall make `<mode>_down`.
    """
    found = Modes.find(adata, key, step)
    genes = contributing_genes(adata, key=key, step=step)
    if modes is not None:
        genes = genes[genes["mode"].isin(found.named(modes))]
    if genes.empty:
        raise DataError("None of the genes of these modes is in the data. Export them from the run that fitted them.")
    sets = genes.groupby(genes["mode"] + np.where(genes["loading"] < 0, "_down", ""), sort=False)["gene"]
    return GeneSets(name=name, sets={set_name: tuple(members) for set_name, members in sets})


def specificity(adata: AnnData, groups: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A row for each mode and group: its squared mean activity as a share of that of all N groups.

    It is `significant` above 1.5 / N.
    """
    found = modes_step(adata, key, step)
    by = Groups.of(adata, groups, found.is_scored)
    means = by.means(found.activities.to_numpy()).T
    shares = means**2 / np.maximum((means**2).sum(axis=1, keepdims=True), 1e-300)
    return long_table(
        found.activities.columns,
        by.names,
        ("mode", "group"),
        mean_activity=means,
        specificity=shares,
        significant=shares > SPECIFIC_ABOVE / len(by.names),
    )


def top_modes(
    adata: AnnData, groups: str, *, n: int = 5, key: str = DEFAULT_KEY, step: str | None = None
) -> pd.DataFrame:
    """The `n` most specific modes of each group, among those that are significant for it."""
    table = specificity(adata, groups, key=key, step=step)
    ranked = table[table["significant"]].sort_values(["group", "specificity"], ascending=[True, False])
    return ranked.groupby("group").head(n).reset_index(drop=True)


def sharing(adata: AnnData, samples: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """How widely each mode is shared among patients or samples, whatever their sizes.

    A sample counts towards `n_samples_active` if its share of active cells is at least a quarter of the mean share.
    `diversity` is 1 if all samples have the same share, and 0 if one has all the active cells.
    """
    found = modes_step(adata, key, step)
    by, names = Groups.of(adata, samples, found.is_scored), found.activities.columns
    shares = by.means(found.activities.to_numpy() >= found.table["threshold"][names].to_numpy()).T
    is_present = (shares > 0) & (shares >= PRESENT_FROM * shares.mean(axis=1, keepdims=True))
    return pd.DataFrame(
        {
            "mode": names,
            "n_samples": len(by.names),
            "n_samples_active": is_present.sum(axis=1),
            "diversity": diversity(shares),
            "top_sample": by.names[shares.argmax(axis=1)],
            "top_active_share": shares.max(axis=1),
        }
    )
