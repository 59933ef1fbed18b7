"""Turns a model of format 1 into operations.

Such a file holds the fields of the classes that fitted it, and scoring took further constants from the code. They are
written out here as they were in that release, and so this module never changes with the methods.
"""

from types import SimpleNamespace as Stored
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from cytokey.engine import ops
from cytokey.engine.model import Model, Output, Score
from cytokey.engine.neighbours import NeighbourSearch
from cytokey.engine.op import Op
from cytokey.engine.sparse import as_counts
from cytokey.engine.tree import Tree


def converted(model: Stored) -> Model:
    """`model` and all that it refers to have their stored fields, and their class's name as `kind`."""
    convert, counts = _Converter(), model.nodes["counts"]
    outputs = {step: convert(node) for step, node in model.outputs.items()}
    means = counts.sums[-1] / counts.n_cells
    return Model(model.pipeline, model.features, counts.is_protein, means, model.batches, None, outputs)


class _Converter:
    """Each method has the name of a class, and gives what that class scored."""

    def __init__(self) -> None:
        self._done: dict[tuple[int, str], Any] = {}

    def __call__(self, node: Stored, method: str | None = None) -> Any:
        name = method or node.kind.rpartition(".")[2].lower()
        if (id(node), name) not in self._done:
            self._done[id(node), name] = getattr(self, name)(node)
        return self._done[id(node), name]

    def embedding(self, node: Stored) -> Op:
        centred = ops.linear(np.log1p(ops.select(node.features, node.depth)), node.loadings, -node.centre)
        return centred / np.maximum(np.sqrt(ops.summarise(centred, "squares")), 1e-6)

    def neighboursearch(self, node: Stored) -> NeighbourSearch:
        return NeighbourSearch(node.points, node.centres, 5)

    def graph(self, node: Stored) -> Op:
        points, search = self(node.source.embedding), self(node.source.search)
        return ops.link(points, search, node.n_neighbours, node.targets, len(node.landmarks.rows))

    def markers(self, node: Stored) -> Op:
        counts = node.counts
        return ops.select(node.features, float(counts.sums[-1, ~counts.is_protein].sum() / counts.n_cells))

    def logs(self, node: Stored) -> Op:
        return np.log1p(self(node))

    def population(self, node: Stored) -> Op:
        weights = ops.narrow(ops.fact("has counts"), "float32")
        return weights if node.column is None else weights * ops.metadata(node.column, list(node.values))

    def membership(self, node: Stored) -> Op:
        chosen = np.flatnonzero([name in node.types for level in node.levels for name in level.status])
        return ops.summarise(ops.arrange(tuple(map(self, node.levels)), chosen), "sum").at_most(1)

    def metagenes(self, node: Stored) -> Op:
        scores = ops.linear(self(node.markers), node.own, node.offset)
        return scores if node.graph is None else scores + ops.linear(self(node.graph), node.lagged)

    def mixture(self, node: Stored) -> Op:
        parent, posteriors = self(node.parent), ops.constant(node.priors)
        if len(node.column_of):
            points = self(node.metagenes)
            posteriors = ops.gaussians(points, parent > 1e-3, node.coefficients, node.column_of, node.priors)
        return ops.arrange((posteriors,), np.arange(len(node.status))) * parent

    def signatures(self, node: Stored) -> Op:
        return ops.linear(self(node.markers, "logs"), node.coefficients, node.offset)

    def refinement(self, node: Stored) -> Op:
        if node.discriminant is None:
            return ops.constant(np.zeros(len(node.status), np.float32))
        parent, links, is_class = self(node.parent), self(node.graph), node.presence.is_class
        explained = ops.neighbour_average(links, node.presence.explained, np.full((1, 1), 2, np.float32), 1e-6)
        unlisted = ops.interpolate(ops.pick(explained, 0), [0.5, 0.95, 1.1, 1.2], [0.99, 0.65, 0.1, 0.0])
        features = self(node.graph.source.embedding), ops.arrange((self(node.signatures),), np.flatnonzero(is_class))
        logs = ops.linear(ops.arrange(features), node.discriminant.coefficients)
        own = ops.softmax(logs + ops.lookup(node.discriminant.intercepts, ops.fact("batch")))
        share = ops.linear(own, node.smoothing).at_least(1e-6)
        posteriors = ops.neighbour_average(links, node.posteriors, own, (1 - share) / share * parent + 1e-6)
        doubt = 0.35 * (1 - ops.summarise(posteriors, "squares"))
        is_named = is_class & (np.array(list(node.signatures.roles.status.values())) != "not on the panel")
        joint = posteriors * (parent * (1 - unlisted) * np.minimum(1 - doubt, 1))
        return ops.arrange((joint,), np.where(is_named, np.cumsum(is_class) - 1, -1))

    def evidence(self, node: Stored) -> Output:
        return Output(tables=node.tables)

    def discovery(self, node: Stored) -> Output:
        names, group = ["none", *node.tables["unknown_groups"]["group"]], ops.constant(np.int16(0))
        if len(names) > 1:
            judged = [level for level in node.levels if level.presence.evidence.any()]
            rest = tuple(self(level.parent) - ops.summarise(self(level), "sum") for level in judged)
            votes = ops.linear(self(node.graph), node.group_of[:, None] == np.arange(len(names) - 1))
            is_member = (ops.summarise(ops.arrange(rest), "max") > 0.5) & (ops.summarise(votes, "max") > 0.25)
            group = ops.narrow((ops.summarise(votes, "argmax") + 1) * is_member, "int16")
        return Output(obs={"unknown_group": Score(group, names)}, tables=node.tables)

    def mixed(self, node: Stored) -> Output:
        flags = [ops.constant(np.False_)]
        for level, bars in zip(node.levels, node.bars, strict=True):
            scores, likeliest = self(level.signatures), ops.summarise(self(level), "argmax")
            shows_own = ops.pick(scores, likeliest) > ops.lookup(bars.T, likeliest)
            passes = shows_own & (scores > ops.lookup(bars, likeliest))
            flags.append(ops.summarise(passes, "max") & (self(level.parent) > 0.5))
        return Output(obs={"mixed": Score(ops.summarise(ops.arrange(tuple(flags)), "max"))})

    def level_scores(self, node: Stored) -> Op:
        if hasattr(node, "signatures"):
            return self(node.signatures)
        is_fitted = np.array(list(node.metagenes.roles.status.values())) == "fitted"
        return ops.arrange((self(node.metagenes),), np.where(is_fitted, np.cumsum(is_fitted) - 1, -1))

    def calls(self, node: Stored) -> Output:
        parents, joint = node.tree.parents, ops.arrange(tuple(map(self, node.levels)))
        calls, names = ops.descend(joint, parents, node.threshold), [*parents, "unknown"]
        confident, metagenes = ops.pick(calls, "confident"), tuple(self(level, "level_scores") for level in node.levels)
        obs = {"": Score(confident, names), "probability": Score(ops.pick(calls, "probability"))}
        obs["best"] = Score(ops.pick(calls, "best"), names)
        obs |= {f"depth{n}": Score(ops.lookup(path, confident), names) for n, path in enumerate(Tree(parents).paths, 1)}
        obsm = {"probabilities": Score(joint, names[:-1]), "metagenes": Score(ops.arrange(metagenes), names[:-1])}
        output = Output(obs, obsm, {"types": node.types, "threshold": node.threshold}, node.tables)
        for remark in node.remarks:
            output |= self(remark)
        return output

    def sample(self, node: Stored) -> Op:
        weight = ops.constant(np.float64(1))
        for factor in node.factors:
            weight = weight * self(factor)
        return (weight > 0.5) & (ops.fact("total") > 0)

    def modes(self, node: Stored) -> Op:
        factors, genes, modes = (node.terms[column].to_numpy() for column in ("factor", "gene", "mode"))
        weights = as_counts(sp.coo_array((factors, (genes, modes)), shape=(len(node.features), len(node.centres))))
        if node.expression.kind.endswith("LogCpm"):
            return ops.linear(np.log1p(ops.select(node.features, 1e6)), weights, -node.centres)
        scores = ops.linear(ops.detect(node.features, node.expression.gene_depths), weights, -node.centres)
        return scores * ops.narrow(np.sqrt(np.minimum(ops.fact("total") / node.expression.depth, 1)), "float32")

    def communities(self, node: Stored) -> Op:
        clusters, modes = node.clusters, node.modes
        points = self(modes) if node.raw else ops.rescale(self(modes), modes.lows, modes.highs)
        points = points if clusters.axes is None else ops.linear(points, clusters.axes)
        search = clusters.search and self(clusters.search)
        return ops.vote(points, self(modes.sample), search, 7, clusters.membership, clusters.layout)

    def cluster(self, node: Stored) -> Score:
        return Score(ops.pick(self(node), "cluster"), [*map(str, range(1, len(node.means) + 1)), "none"])

    def activity(self, node: Stored) -> Output:
        modes, inside = node.modes, self(node.modes.sample)
        names = modes.tables["modes"]["mode"].tolist()
        activities = Score(ops.rescale(self(modes), modes.lows, modes.highs, inside), names)
        obsm = {"modes": activities, "modes_scored": Score(ops.arrange((inside,)), unless_all=True)}
        if node.communities and node.communities.clusters.layout is not None:
            obsm["modes_umap"] = Score(ops.pick(self(node.communities), "umap"))
        obs = {"modes_cluster": self(node.communities, "cluster")} if node.communities else {}
        return Output(obs, obsm, tables=modes.tables)

    def annotation(self, node: Stored) -> Output:
        cluster, means = self(node.communities, "cluster"), node.communities.means
        tables = node.communities.modes.tables
        codes, names = pd.factorize(np.array([*node.calls["annotation"], "unassigned"], object))
        sets, clusters = tables["modes"]["gene_set"].to_numpy(), node.calls["cluster"].to_numpy()
        scores = {"cluster": clusters.repeat(len(sets)), "gene_set": np.tile(sets, len(means)), "score": means.ravel()}
        obs = {"annotation": Score(ops.lookup(codes, cluster.op), list(names)), "cluster": cluster}
        return Output(obs, tables=tables | {"clusters": node.calls, "scores": pd.DataFrame(scores)})
