"""Writes the model and the result that later releases must still open: `python -m tests.stored.remake_fitted`.

Once a format is released, its files stay as they are. A new format gets new files beside them.
"""

from pathlib import Path

import cytokey as ck
from cytokey.engine.model_file import FORMAT
from tests.scale.checks import ALL_STEPS, PIPELINE

if __name__ == "__main__":
    folder = Path(__file__).with_name("fitted")
    published = {f"{name}_published": step | {"method": "published"} for name, step in PIPELINE["steps"].items()}
    steps = ALL_STEPS["steps"] | {"inside": ALL_STEPS["steps"]["inside"] | {"of": "types"}} | published
    result = ck.run(ck.simulate(250)[:, :-260].copy(), ALL_STEPS | {"steps": steps}, batch="sample")
    result.model.save(folder / f"format{FORMAT}.cytokey", force=True)
    ck.write(result.adata, folder / f"format{FORMAT}.h5ad", force=True)
