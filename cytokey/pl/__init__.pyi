from .activities import activity, density, mode_pair, specificity, top_genes, violins
from .comparisons import composition, pathways, shares
from .evidence import coefficients, confusion, detection, markers, metagene_pairs, states
from .maps import activity_embedding, embedding, spatial, spatial_types
from .places import neighbours, niches
from .trees import hierarchy, pipeline

__all__ = [
    "activity", "activity_embedding", "coefficients", "composition", "confusion", "density", "detection", "embedding",
    "hierarchy", "markers", "metagene_pairs", "mode_pair", "neighbours", "niches", "pathways", "pipeline", "shares",
    "spatial", "spatial_types", "specificity", "states", "top_genes", "violins",
]  # fmt: skip
