"""The step's one node. It learns a limit from a sample, and returns the operations that score any cell."""

import numpy as np
import pandas as pd

from cytokey.engine import ops
from cytokey.engine.graph import Landmarks
from cytokey.engine.model import Output, Score
from cytokey.engine.study import Context


def fit_share(context: Context, genes: tuple[str, ...], quantile: float, landmarks: Landmarks) -> Output:
    context.panel.require(genes, what="the genes of the share")
    features = np.setdiff1d(context.panel.find(genes), [-1])
    share = ops.linear(ops.select(features, depth=1.0), np.ones((len(features), 1), np.float32))
    share = ops.summarise(share, "sum")
    limit = float(np.quantile(share(landmarks.cells), quantile, weights=landmarks.weights, method="inverted_cdf"))
    return Output(
        obs={"share": Score(share), "high": Score(share > limit)},
        tables={"limit": pd.DataFrame({"quantile": [quantile], "share": [limit]})},
    )
