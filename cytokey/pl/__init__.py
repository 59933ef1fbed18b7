"""Plots of a result, in matplotlib. Each takes `ax=`, and returns the axes that it drew on, or a list of them."""

from cytokey.pl.activities import activity, density, mode_pair, specificity, top_genes, violins
from cytokey.pl.comparisons import composition, pathways, shares
from cytokey.pl.evidence import coefficients, confusion, detection, markers, metagene_pairs, states
from cytokey.pl.maps import activity_embedding, embedding, spatial, spatial_types
from cytokey.pl.places import neighbours, niches
from cytokey.pl.trees import hierarchy, pipeline

__all__ = [
    "activity", "activity_embedding", "coefficients", "composition", "confusion", "density", "detection", "embedding",
    "hierarchy", "markers", "metagene_pairs", "mode_pair", "neighbours", "niches", "pathways", "pipeline", "shares",
    "spatial", "spatial_types", "specificity", "states", "top_genes", "violins",
]  # fmt: skip
