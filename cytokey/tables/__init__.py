"""Tables of a run's results, as DataFrames. Cells with no value in a column that groups them are left out."""

from cytokey.tables.comparisons import compare_conditions, wilcoxon
from cytokey.tables.genes import fold_changes
from cytokey.tables.labels import activity_clusters, activity_umap, agreement, batch_diversity, merge_clusters
from cytokey.tables.places import neighbours, niches
from cytokey.tables.states import states
from cytokey.tables.summaries import (
    activity,
    contributing_genes,
    mode_gene_sets,
    modes,
    programs,
    sharing,
    specificity,
    top_modes,
)

__all__ = [
    "activity", "activity_clusters", "activity_umap", "agreement", "batch_diversity", "compare_conditions",
    "contributing_genes", "fold_changes", "merge_clusters", "mode_gene_sets", "modes", "neighbours", "niches",
    "programs", "sharing", "specificity", "states", "top_modes", "wilcoxon",
]  # fmt: skip
