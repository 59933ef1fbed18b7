"""Modes, their programs and genes, and the groups of cells that they are active in."""

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.errors import DataError
from cytokey.results import DEFAULT_KEY
from cytokey.spec.lists import GeneSets
from cytokey.steps.modes.result import ModesResult
from cytokey.tables.grouping import Groups, diversity, documented, long_table

SPECIFIC_ABOVE = 1.5
PRESENT_FROM = 0.25


@documented
def activity(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """Cells by modes, without the cells that the step did not look at.

    Returns
    -------
    A DataFrame of activities from 0 to 1.
    """
    found = ModesResult.find(adata, key, step)
    return found.activities[found.is_scored]


@documented
def programs(adata: AnnData, *, n_genes: int = 10, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A row for each group of modes that are one signal. It goes by the name of its leader, which the row describes.

    Those that only mark a cell type come last, and otherwise the best fits come first.

    Returns
    -------
    For each `program`: `gene_set`, `n_modes`, `fit`, `direction`, `active_share`, `marks_type`, `genes`, and the sets
    of its other modes in `look_alikes`.
    """
    table = modes(adata, n_genes=n_genes, key=key, step=step)
    is_leader, sets = table["mode"] == table["program"], table.groupby("program")["gene_set"]
    table = table.assign(n_modes=sets.transform("size"), look_alikes=sets.transform(lambda names: ", ".join(names[1:])))
    columns = ["program", "gene_set", "n_modes", "fit", "direction", "active_share", "marks_type", "genes"]
    return table.loc[is_leader, [*columns, "look_alikes"]].reset_index(drop=True)


@documented
def modes(adata: AnnData, *, n_genes: int = 10, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A row for each mode, program after program, with its genes. One that falls as the mode rises has a minus sign.

    Returns
    -------
    The step's table of modes, with the further column `genes`.
    """
    found = ModesResult.find(adata, key, step)
    genes = {mode: ", ".join(signed) for mode, signed in found.signed_genes(n_genes).items()}
    table = found.table.reset_index()
    return table.assign(genes=table["mode"].map(genes))


@documented
def contributing_genes(adata: AnnData, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """Each mode's genes whose `contribution`, the squared loading, is above an even share. The largest come first.

    Returns
    -------
    A row for each `mode` and `gene`: `loading`, `contribution`.
    """
    found = ModesResult.find(adata, key, step)
    by_mode = found.top_genes(len(found.tables["loadings"]))
    rows = [(mode, *entry) for mode in found.tables["modes"]["mode"] for entry in by_mode.get(mode, {}).items()]
    table = pd.DataFrame(rows, columns=["mode", "gene", "loading"])
    return table.assign(contribution=table["loading"] ** 2)


@documented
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

    Returns
    -------
    A `GeneSets`.
    """
    found = ModesResult.with_modes(adata, key, step)
    genes = contributing_genes(adata, key=key, step=step)
    if modes is not None:
        genes = genes[genes["mode"].isin(found.named(modes))]
    if genes.empty:
        raise DataError("None of the genes of these modes is in the data. Export them from the run that fitted them.")
    sets = genes.groupby(genes["mode"] + np.where(genes["loading"] < 0, "_down", ""), sort=False)["gene"]
    return GeneSets(name=name, sets={set_name: tuple(members) for set_name, members in sets})


@documented
def specificity(adata: AnnData, groups: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """A row for each mode and group: its squared mean activity as a share of that of all N groups.

    It is `significant` above 1.5 / N.

    Returns
    -------
    For each `mode` and `group`: `mean_activity`, `specificity`, `significant`, and the mode's `program`, `direction`
    and `marks_type`.
    """
    found = ModesResult.find(adata, key, step)
    by = Groups.of(adata, groups, found.is_scored)
    means = by.means(found.activities.to_numpy()).T
    shares = means**2 / np.maximum((means**2).sum(axis=1, keepdims=True), 1e-300)
    table = long_table(
        found.activities.columns,
        by.names,
        ("mode", "group"),
        mean_activity=means,
        specificity=shares,
        significant=shares > SPECIFIC_ABOVE / len(by.names),
    )
    return found.by_program(table)


@documented
def top_modes(
    adata: AnnData, groups: str, *, n: int = 5, key: str = DEFAULT_KEY, step: str | None = None
) -> pd.DataFrame:
    """The `n` most specific programs of each group, each by its best fit among the modes that are significant for it.

    Returns
    -------
    Rows of the table of `specificity`.
    """
    table = specificity(adata, groups, key=key, step=step)
    best = table[table["significant"]].drop_duplicates(["group", "program"])
    ranked = best.sort_values(["group", "specificity"], ascending=[True, False])
    return ranked.groupby("group").head(n).reset_index(drop=True)


@documented
def sharing(adata: AnnData, samples: str, *, key: str = DEFAULT_KEY, step: str | None = None) -> pd.DataFrame:
    """How widely each mode is shared among patients or samples, whatever their sizes.

    A sample counts towards `n_samples_active` if its share of active cells is at least a quarter of the mean share.
    `diversity` is 1 if all samples have the same share, and 0 if one has all the active cells.

    Returns
    -------
    For each `mode`: `n_samples`, `n_samples_active`, `diversity`, `top_sample`, `top_active_share`, `program`,
    `direction`, `marks_type`.
    """
    found = ModesResult.find(adata, key, step)
    by, names = Groups.of(adata, samples, found.is_scored), found.activities.columns
    shares = by.means(found.activities.to_numpy() >= found.table["threshold"][names].to_numpy()).T
    is_present = (shares > 0) & (shares >= PRESENT_FROM * shares.mean(axis=1, keepdims=True))
    table = pd.DataFrame(
        {
            "mode": names,
            "n_samples": len(by.names),
            "n_samples_active": is_present.sum(axis=1),
            "diversity": diversity(shares),
            "top_sample": by.names[shares.argmax(axis=1)],
            "top_active_share": shares.max(axis=1),
        }
    )
    return found.by_program(table)
