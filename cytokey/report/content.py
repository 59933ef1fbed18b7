"""What the page's scripts work on: counts from all cells, and positions and activities from a sample."""

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from cytokey.engine.tree import Tree
from cytokey.results import StepResult
from cytokey.results.colours import GREY, category_colours, stored_colours
from cytokey.results.places import SPATIAL, UMAP, coordinates, neighbour_layout, overlapping_slides, side_by_side
from cytokey.spec.base import UNKNOWN
from cytokey.steps.annotate.result import AnnotationResult
from cytokey.steps.modes.result import ModesResult
from cytokey.steps.niches.names import NICHE, NO_NICHE
from cytokey.steps.niches.result import NichesResult
from cytokey.steps.typing.result import TypingResult
from cytokey.tables import specificity

MAP_CELLS = 100_000
RARE_CELLS = 300
"""A sample keeps this many cells of each type, or all that it has."""

_ACTIVITY_BYTES = 3_000_000
_GENES_OF_MODE = 40
_ACTIVITY_STEPS, _NOT_SCORED = 250, 255
_FEWEST_CELLS = 10

Json = dict[str, Any]


def page_data(adata: AnnData, key: str) -> Json:
    typings = list(TypingResult.all(adata, key).values())
    modes = list(ModesResult.all(adata, key).values())
    for typing in typings:
        typing.require_own_calls()
    rows = _sample(adata.n_obs, [typing.obs() for typing in typings[:1]])
    return {
        "nCells": adata.n_obs,
        "nShown": len(rows),
        "keepsRare": bool(typings) and len(rows) < adata.n_obs,
        "maps": _maps(adata, key, rows, typings, modes),
        "typings": [
            *(_typing(typing, rows) for typing in typings),
            *(_annotation(step, rows) for step in AnnotationResult.all(adata, key).values()),
            *(_niches(step, rows) for step in NichesResult.all(adata, key).values() if len(step.sizes)),
        ],
        "modes": _modes(modes, rows, key, typings),
    }


def _sample(n_cells: int, labels: list[pd.Series]) -> np.ndarray:
    """Cells in random order, so that any first few are a sample too. More cells of rare types come last."""
    order = np.random.default_rng(0).permutation(n_cells)
    is_kept = np.arange(n_cells) < MAP_CELLS
    for column in labels:
        shuffled = column.iloc[order].reset_index(drop=True)
        is_kept |= (shuffled.groupby(shuffled, observed=True).cumcount() < RARE_CELLS).to_numpy()
    return order[is_kept]


def _packed(values: np.ndarray, dtype: str) -> str:
    return b64encode(np.ascontiguousarray(values, dtype).tobytes()).decode()


def _records(table: pd.DataFrame) -> list[Json]:
    """Rows as JSON data, with null for what is not finite."""
    return json.loads(table.to_json(orient="records", double_precision=4))


def _maps(
    adata: AnnData, key: str, rows: np.ndarray, typings: list[TypingResult], modes: list[ModesResult]
) -> list[Json]:
    def as_map(name: str, positions: np.ndarray, corners: dict[str, np.ndarray]) -> Json:
        # Single precision would round away the detail of coordinates that are far from 0.
        origin = np.nanmin(positions, axis=0)
        labels = [[slide, *(corner - origin)] for slide, corner in corners.items() if np.isfinite(corner).all()]
        across, up = (positions - origin).T
        return {"name": name, "x": _packed(across, "<f4"), "y": _packed(up, "<f4"), "labels": labels}

    maps = []
    bases = {SPATIAL: "Tissue", UMAP: "UMAP"} | {f"{m.prefix}_modes_umap": f"UMAP of {m.name}" for m in modes}
    for basis, name in bases.items():
        positions, placed = coordinates(adata, basis)
        if np.isin(placed, rows, kind="table").any():
            slides = overlapping_slides(adata, key, positions) if basis == SPATIAL else None
            positions, corners = (positions, {}) if slides is None else side_by_side(positions, slides)
            maps.append(as_map(name, positions[rows], corners))
    if not maps and typings:
        maps.append(as_map("Layout of metagenes", neighbour_layout(typings[0].fitted_metagenes(rows)), {}))
    elif not maps and (activities := [found.activities.iloc[rows] for found in modes if len(found.table)]):
        maps.append(as_map("Layout of activities", neighbour_layout(np.hstack(activities)), {}))
    return maps


def _typing(typing: TypingResult, rows: np.ndarray) -> Json:
    """A cell's call at any threshold follows from its best path, and how many thresholds it passes at each depth."""
    tree, types = Tree(typing.parents), typing.types
    thresholds = np.union1d(np.arange(101) / 100, [typing.threshold])
    joint, best = typing.obsm("probabilities").to_numpy(), typing.obs("best")
    stored = pd.Index([*typing.parents, UNKNOWN])
    best_codes = stored.get_indexer(best.cat.categories)[best.cat.codes]
    passes = np.zeros((len(tree.paths), len(joint)), np.uint8)
    reached = np.zeros((len(stored), len(thresholds) + 1), np.int64)
    depths = np.append(types["depth"][stored[:-1]], 0)
    for depth, path in enumerate(tree.paths):
        cells = np.flatnonzero(depths[best_codes] > depth)
        codes = path[best_codes[cells]].astype(np.intp)
        passes[depth, cells] = np.searchsorted(thresholds.astype(joint.dtype), joint[cells, codes], side="right")
        pairs = codes * reached.shape[1] + passes[depth, cells]
        reached += np.bincount(pairs, minlength=reached.size).reshape(reached.shape)
    sizes = reached[:, ::-1].cumsum(axis=1)[:, -2::-1]

    details = {
        name: {type_id: _records(part.drop(columns="type")) for type_id, part in typing.tables[name].groupby("type")}
        for name in ("evidence", "diagnostics", "learned")
        if name in typing.tables
    }
    return {
        "name": typing.name,
        "thresholds": thresholds.tolist(),
        "start": int(np.searchsorted(thresholds, typing.threshold)),
        "unknown": {"name": UNKNOWN, "colour": GREY},
        "marks": [
            {"name": name, "genes": genes, "size": int(is_in.sum()), "cells": _packed(is_in[rows].nonzero()[0], "<u4")}
            for name, genes, is_in in _marks(typing)
            if is_in.any()
        ],
        "best": _packed(types.index.get_indexer(stored)[best_codes[rows]], "<i2"),
        "passes": _packed(passes[:, rows], "u1"),
        "types": [
            {
                "id": type_id,
                "parent": types.index.get_loc(about["parent"]) if about["parent"] else -1,
                **{field: about[field] for field in ("name", "depth", "colour", "status", "ontology")},
                "sizes": sizes[stored.get_loc(type_id)].tolist(),
                "missing": typing.missing_index(type_id),
                **{name: by_type.get(type_id, []) for name, by_type in details.items()},
            }
            for type_id, about in types.iterrows()
        ],
    }


def _marks(step: StepResult) -> Iterator[tuple[str, str, np.ndarray]]:
    """The sets of cells that the refined method singles out, whatever the threshold: a name, genes and a mask."""
    if "unknown_groups" in step.tables:
        for group, genes in step.tables["unknown_groups"][["group", "genes"]].itertuples(index=False):
            yield group, genes, (step.obs("unknown_group") == group).to_numpy()
    if f"{step.prefix}_mixed" in step.record["obs"]:
        yield "like two lineages at once", "", step.obs("mixed").to_numpy(bool)


def _annotation(step: StepResult, rows: np.ndarray) -> Json:
    tree, clusters = _one_level(step, "annotation", "unassigned", rows), step.tables["clusters"]
    for entry in tree["types"]:
        entry["clusters"] = _records(clusters[clusters["annotation"] == entry["id"]])
    return tree


def _niches(step: NichesResult, rows: np.ndarray) -> Json:
    tree = _one_level(step, NICHE, NO_NICHE, rows)
    for entry in tree["types"]:
        entry["makeUp"] = step.make_up_in_words(entry["id"])
    return tree


def _one_level(step: StepResult, suffix: str, neither: str, rows: np.ndarray) -> Json:
    """A column of labels as a tree of one level, with no threshold."""
    calls = step.obs(suffix).astype("category")
    sizes = calls.value_counts().drop(neither, errors="ignore")
    colours = dict(zip(sizes.index, category_colours(sizes.index), strict=True))
    colours |= stored_colours(step.adata, f"{step.prefix}_{suffix}")
    return {
        "name": step.name,
        "thresholds": [0],
        "start": 0,
        "unknown": {"name": neither, "colour": GREY},
        "marks": [],
        "best": _packed(sizes.index.astype(object).get_indexer(calls.iloc[rows].astype(object)), "<i2"),
        "passes": _packed(np.ones(len(rows)), "u1"),
        "types": [
            {"id": name, "name": name, "parent": -1, "depth": 1, "colour": colours[name], "status": "fitted"}
            | {"sizes": [size]}
            for name, size in sizes.items()
        ],
    }


def _modes(found: list[ModesResult], rows: np.ndarray, key: str, typings: list[TypingResult]) -> Json:
    rows = rows[: _ACTIVITY_BYTES // max(sum(len(modes.table) for modes in found), 1)]
    listed = []
    for modes in found:
        genes, activities = modes.signed_genes(_GENES_OF_MODE), modes.activities.iloc[rows]
        homes = _most_specific(modes, typings[0], key) if typings and len(modes.table) else {}
        for about in _records(modes.table.reset_index()):
            mode = about["mode"]
            levels = np.where(modes.is_scored[rows], np.rint(_ACTIVITY_STEPS * activities[mode]), _NOT_SCORED)
            about |= {"step": modes.name, "group": homes.get(mode, ""), "genes": genes[mode]}
            listed.append(about | {"activity": _packed(levels, "u1")})
    return {"nShown": len(rows), "list": listed}


def _most_specific(modes: ModesResult, typing: TypingResult, key: str) -> dict[str, str]:
    """For each mode that has one, the call that it is most specific to, among those with enough cells to tell."""
    if not modes.is_scored.any():
        return {}
    table = specificity(modes.adata, typing.prefix, key=key, step=modes.name)
    sizes = typing.obs()[modes.is_scored].value_counts()
    table = table[table["significant"] & table["group"].isin(sizes.index[sizes >= _FEWEST_CELLS])]
    homes = table.sort_values("specificity", kind="stable").groupby("mode")["group"].last()
    return {mode: typing.types["name"].get(call, call) for mode, call in homes.items()}
