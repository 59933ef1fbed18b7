"""Tables of a run's results, as DataFrames. They work on an AnnData that was read back from a file, and change nothing.

`groups`, `clusters`, `samples` and the like name a column of `obs`; cells with no value there are left out. `key` is
the run's `key_added`, and `step` chooses among several steps of a pipeline.
"""

from cytokey.tables.clusters import activity_clusters, activity_umap, agreement, batch_diversity, merge_clusters
from cytokey.tables.comparisons import compare_conditions, wilcoxon
from cytokey.tables.genes import fold_changes
from cytokey.tables.summaries import (
    activity,
    contributing_genes,
    mode_gene_sets,
    modes,
    sharing,
    specificity,
    top_modes,
)

__all__ = [
    "activity",
    "activity_clusters",
    "activity_umap",
    "agreement",
    "batch_diversity",
    "compare_conditions",
    "contributing_genes",
    "fold_changes",
    "merge_clusters",
    "mode_gene_sets",
    "modes",
    "sharing",
    "specificity",
    "top_modes",
    "wilcoxon",
]
