"""A paragraph for a paper's methods, made from what each step recorded."""

from typing import Any

from cytokey.results import StepResult
from cytokey.results.typing import Typing
from cytokey.spec.base import count

_VARIANTS = {"published": "as published", "refined": "with cytokey's refinements"}
_LEVEL_FITS = {
    "published": "a metagene was fitted to the markers of each type, and Gaussian mixtures over the metagenes gave "
    "each cell's probabilities",
    "refined": "cells were scored for the markers of each type, types without support were set aside as absent, and a "
    "discriminant over the scores and an embedding of the counts gave probabilities, which were averaged with those of "
    "similar cells",
}


def methods(found: list[StepResult]) -> str:
    sentences = []
    for run in {step.record["hash"]: step for step in found}.values():
        record, batch = run.record, run.pipeline.get("batch")
        batches = f", and batches given by {batch!r}" if batch else ""
        sentences.append(
            f"The counts were analysed with cytokey {record['version']} "
            f"(pipeline {record['hash'][:12]}, seed {record['seed']}{batches})."
        )
        sentences += run.notes
        if record.get("applied"):
            sentences.append("The model had been fitted to other data, and was applied to these cells unchanged.")
        own = {step.name: step for step in found if step.record["hash"] == record["hash"]}
        sentences += [_DESCRIBE[own[name].record["do"]](own[name]) for name in run.pipeline["steps"] if name in own]
    return " ".join(sentences)


def _typing(step: StepResult) -> str:
    typing, settings, matches = Typing(step), step.settings, step.tables["matches"]
    priors = f" Expected shares came from {_named(settings['priors'])}." if settings.get("priors") else ""
    return (
        f"{_cells(settings)} were typed by the HieraType method, {_VARIANTS[settings['method']]}, using "
        f"{_named(settings['hierarchy'])}: {count(len(typing.types), 'type')} and {count(len(matches), 'marker')}, "
        f"of which {len(typing.features):,} were in the data. At each level of the hierarchy, "
        f"{_LEVEL_FITS[settings['method']]}."
        f"{priors} A cell was called the deepest type on its likeliest path with a joint probability of at least "
        f"{typing.threshold:g}, or else unknown."
    )


def _modes(step: StepResult) -> str:
    settings, sets = step.settings, step.tables["gene_sets"]
    return (
        f"{_cells(settings)} were searched for modes of pathway activity by the MAYA method, "
        f"{_VARIANTS[settings['method']]}. Of {count(len(sets), 'gene set')} in {_named(settings['gene_sets'])}, "
        f"{sets['tested'].sum():,} had enough usable genes. Principal components of a set "
        f"that separated active from inactive cells were kept, which gave {count(len(step.tables['modes']), 'mode')}."
    )


def _annotation(step: StepResult) -> str:
    settings = step.settings
    return (
        f"{_cells(settings)} were annotated by the MAYA method, {_VARIANTS[settings['method']]}: Leiden clustering of "
        f"their scores for the marker sets of {_named(settings['gene_sets'])} gave "
        f"{count(len(step.tables['clusters']), 'cluster')}, each named after the set with its highest mean score."
    )


def _cells(settings: dict[str, Any]) -> str:
    limits = [f"of the type {' or '.join(settings['within'])}"] if settings.get("within") else []
    if start := settings.get("start"):
        values = " or ".join(map(str, start.get("values", ())))
        limits.append(f"with {start['column']!r} equal to {values}" if values else f"weighted by {start['column']!r}")
    return " ".join(["Cells", *limits[:1], *(f"and {limit}" for limit in limits[1:])])


def _named(document: dict[str, Any]) -> str:
    version = f" (version {document['version']})" if "version" in document else ""
    return f"{document['name']!r}{version}" if "name" in document else "a list given in the pipeline"


_DESCRIBE = {"typing": _typing, "modes": _modes, "annotate": _annotation}
