"""The labelled cells to learn from: real data sets, cells drawn from the profiles of other studies, and clean ones.

more_sets.json and profiles.json say which of the authors' labels mean which of our types. Both are model-labelled.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

import cytokey as ck
from benchmarks.locations import DATA, TRUTH

HERE = Path(__file__).parent

FOLDS = (
    ("pbmc_zheng_facs", "pbmc3k", "pbmc_symphony", "osmfish_mouse_cortex", "codex_crc_schurch"),
    ("pbmc_kang_stim", "pbmc_kang_donors", "merfish_mouse_colon", "mouse_brain_zeisel", "pdac_moncada"),
    ("cosmx_nsclc", "teaseq_pbmc", "mouse_liver_tms", "cytof_pbmc_mem"),
    ("breast_cancer_wu", "til_breast_spectra", "merfish_mouse_hypothalamus", "mibi_dcis_risom"),
    ("xenium_breast_janesick_strip", "xenium_breast", "mouse_lung_zilionis"),
    ("mouse_gut_wall", "pancreas_baron_human", "mouse_leukocytes_actinn", "cosmx_breast_dbkero"),
)
"""The data sets that are left out together. Those that may share cells or a laboratory are in one group."""

MOST_CELLS = 7500
DRAWN_CELLS = 1200
N_INVENTED = 5


@dataclass(frozen=True)
class Study:
    name: str

    hierarchy: Any
    """The name of a built-in one, or a document."""

    classes: dict[str, dict[str, list[str]]]
    """For each class, the `calls` that are right for it, and the authors' `labels` that it stands for."""

    file: str | None
    """None for a study whose cells are drawn."""

    species: str | None = None

    @property
    def fold(self) -> int:
        """-1 for drawn cells, which are always learned from, and never judged on."""
        return next((number for number, files in enumerate(FOLDS) if self.file in files), -1)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(crc32(self.name.encode()))

    def cells(self) -> ad.AnnData:
        """Shuffled, with `class` in `obs`: "" for a cell without one."""
        rng = self.generator()
        source = ad.read_h5ad(DATA / f"{self.file}.h5ad") if self.file else self.drawn(rng)
        source = source[rng.permutation(source.n_obs)[:MOST_CELLS]].copy()
        class_of = {label: name for name, entry in self.classes.items() for label in entry["labels"]}
        obs = source.obs.filter(["batch"]).assign(**{"class": source.obs["label"].astype(str).map(class_of).fillna("")})
        return ad.AnnData(
            source.X, obs, source.var, obsm=None if source.n_vars else {"protein": source.obsm["protein"]}
        )

    def drawn(self, rng: np.random.Generator) -> ad.AnnData:
        """Counts with spill-over from another cell, shared and private noise, and a depth that depends on the type."""
        groups = [entry["labels"] for entry in self.classes.values()]
        labels = np.concatenate(groups)
        profiles = pd.read_parquet(DATA / "profiles" / f"{self.species}.parquet")
        profiles = profiles[[f"{self.name}/{label}" for label in labels]].dropna()
        profiles = profiles[profiles.max(axis=1) > 15]
        shares = np.concatenate([np.full(len(group), rng.lognormal(0, 0.8) / len(group) ** 0.5) for group in groups])
        kind = rng.choice(len(labels), DRAWN_CELLS, p=shares / shares.sum())
        means, spilled = (profiles / profiles.sum()).to_numpy(np.float32).T, rng.beta(0.5, 8, (DRAWN_CELLS, 1))
        rates = (1 - spilled) * means[kind] + spilled * means[rng.permutation(kind)]
        programs = rng.standard_normal((DRAWN_CELLS, 8)) @ rng.standard_normal((8, len(profiles)))
        rates *= np.exp(0.15 * programs + 0.5 * rng.standard_normal(rates.shape, np.float32))
        depths = rng.lognormal(0, 0.4, DRAWN_CELLS) * rng.lognormal(0, 0.3, len(labels))[kind]
        counts = rng.poisson(rates * (rng.choice([1000, 2000, 4000]) * depths / rates.sum(axis=1))[:, None])
        obs = pd.DataFrame({"label": labels[kind]}, np.arange(DRAWN_CELLS).astype(str))
        return ad.AnnData(sp.csr_matrix(counts, dtype=np.int32), obs, pd.DataFrame(index=profiles.index))


class Demonstration(Study):
    """The package's own simulation. Its genes are real, and their levels are not the usual ones."""

    def drawn(self, rng: np.random.Generator) -> ad.AnnData:
        return ck.simulate(DRAWN_CELLS, seed=int(rng.integers(1000, 2000)))


class Invented(Study):
    """Clean types with made-up genes. Real data has too few cases beyond doubt to teach what those look like."""

    @classmethod
    def numbered(cls, number: int) -> "Invented":
        """The last two of its types are listed, and have no cells."""
        rng = np.random.default_rng(number)
        index = {f"t{n}": [f"T{n}G{g}" for g in range(rng.integers(1, 7))] for n in range(rng.integers(5, 10))}
        shared = [f"SHARED{n}" for n in range(12)]
        types = {
            name: {"index": genes, "predictors": rng.choice(shared, rng.integers(5), replace=False).tolist()}
            for name, genes in index.items()
        }
        classes = {name: {"calls": [name], "labels": [name]} for name in list(types)[:-2]}
        return cls(f"invented {number}", {"kind": "markers", "format": 1, "name": "m", "types": types}, classes, None)

    def drawn(self, rng: np.random.Generator) -> ad.AnnData:
        listed = {name: fields["index"] + fields["predictors"] for name, fields in self.hierarchy["types"].items()}
        genes = pd.Index(sorted(set().union(*listed.values())))
        is_on = np.array([genes.isin(listed[name]) for name in self.classes])
        markers = rng.lognormal(rng.uniform(0.3, 2.3), 0.5, len(genes)) * (is_on + rng.uniform(0.002, 0.04))
        others = rng.lognormal(-0.5, 1, n_others := rng.choice([30, 200, 1000]))
        others = others * rng.lognormal(0, rng.uniform(0, 0.4), (len(is_on), n_others))
        kind = rng.choice(len(is_on), DRAWN_CELLS, p=rng.dirichlet(np.full(len(is_on), 3)))
        rates = np.hstack([markers, others])[kind] * rng.lognormal(0, 0.3, (DRAWN_CELLS, 1))
        counts = sp.csr_matrix(rng.poisson(rates * rng.gamma(5, 0.2, rates.shape)), dtype=np.int32)
        obs = pd.DataFrame({"label": np.array(list(self.classes))[kind]}, np.arange(DRAWN_CELLS).astype(str))
        return ad.AnnData(counts, obs, pd.DataFrame(index=[*genes, *(f"OTHER{n}" for n in range(n_others))]))


def all_studies() -> list[Study]:
    wide, more, drawn = (
        json.loads(path.read_text()) for path in (TRUTH / "wide.json", HERE / "more_sets.json", HERE / "profiles.json")
    )
    simulated = {name: {"calls": [name], "labels": [name]} for name in ck.simulate(1).obs["label"].cat.categories}
    return [
        *(Study(name, c["hierarchy"], c["classes"], c.get("file", name)) for name, c in (wide | more).items()),
        *(Study(name, c["hierarchy"], c["classes"], None, c["species"]) for name, c in drawn.items()),
        Demonstration("demonstration", "tissue", simulated, None),
        *map(Invented.numbered, range(N_INVENTED)),
    ]
