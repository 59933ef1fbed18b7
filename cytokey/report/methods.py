"""How a result was made: in words for a paper, and as code that makes it again."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from cytokey.data import DataOptions
from cytokey.report.packing import Json
from cytokey.results import DEFAULT_KEY, StepResult
from cytokey.spec.serial import indented
from cytokey.steps.typing.result import TypingResult

_CITATIONS = {
    "the MAYA method": "MAYA: Landais and Vallot, Nature Communications 2023, doi 10.1038/s41467-023-37410-2.",
    "the HieraType method": "HieraType: the post of that name, and _code/HieraType, in "
    "Nanostring-Biostats/CosMx-Analysis-Scratch-Space.",
}
_GAP = "\0"
"""No document can hold this, so it marks the place of a threshold."""


@dataclass(frozen=True)
class Run:
    """The steps of one pipeline."""

    steps: list[StepResult]
    file: str

    @property
    def record(self) -> Json:
        return dict(self.steps[0].record)

    @property
    def typings(self) -> list[TypingResult]:
        return [step for step in self.steps if isinstance(step, TypingResult)]

    @property
    def is_applied(self) -> bool:
        return bool(self.record.get("applied"))

    def call(self, data: str, key: str, threshold: float | None) -> str:
        """In Python, with every option that was not left at its default."""
        defaults = {option.name: option.default for option in fields(DataOptions)} | {"batch": None}
        recorded = {name: np.array(self.record.get(name, "")).item() for name in defaults}
        given = {name: value for name, value in recorded.items() if value not in ("", defaults[name])}
        given |= {"key_added": key} if key != DEFAULT_KEY else {}
        given |= {"threshold": threshold} if threshold is not None and not self.is_applied else {}
        options = "".join(f", {name}={value!r}" for name, value in given.items())
        if self.is_applied:
            return f"ck.apply({data}, {self.record.get('model_file') or 'MODEL.cytokey'!r}{options})"
        return f"ck.run({data}, {self.file!r}{options})"

    def for_scripts(self) -> Json:
        """The pipeline's text in pieces. Every second one is the name of a step, and stands for its threshold."""
        pipeline = json.loads(self.record["pipeline"])
        for typing in self.typings:
            pipeline["steps"][typing.name]["threshold"] = _GAP + typing.name
        pieces = re.split(r'"\\u0000([^"]*)"', indented(pipeline) + "\n")
        return {
            "file": self.file,
            "steps": list(pipeline["steps"]),
            "isApplied": self.is_applied,
            "pieces": pieces,
        }


@dataclass(frozen=True)
class Methods:
    steps: Sequence[StepResult]
    key: str
    sources: list[str]

    n_barcodes: int
    """Now in the data."""

    @cached_property
    def runs(self) -> list[Run]:
        by_hash: dict[str, list[StepResult]] = {}
        for step in self.steps:
            by_hash.setdefault(step.record["hash"], []).append(step)
        return [
            Run(
                sorted(steps, key=lambda step: list(step.pipeline["steps"]).index(step.name)),
                f"pipeline-{number}.json" if number > 1 else "pipeline.json",
            )
            for number, steps in enumerate(by_hash.values(), 1)
        ]

    @cached_property
    def subset(self) -> str:
        """A sentence, if cells have been taken away or added since the runs."""
        sizes = {int(run.record.get("n_barcodes", self.n_barcodes)) for run in self.runs} - {self.n_barcodes}
        return f"The analysis was of {max(sizes):,} cells, and the data now has {self.n_barcodes:,}." if sizes else ""

    def at(self, moved: dict[str, float]) -> Json:
        """`moved` has the threshold of any step that is not at its own."""
        text = "\n\n".join(filter(None, [*(" ".join(self._sentences(run, moved)) for run in self.runs), self.subset]))
        citations = [citation for method, citation in _CITATIONS.items() if method in text]
        return {"text": text, "citations": citations, "recipe": "\n".join(self._recipe(moved))}

    @cached_property
    def _as_saved(self) -> dict[str, str]:
        return {step.name: step.methods() for step in self.steps}

    def _sentences(self, run: Run, moved: dict[str, float]) -> Iterator[str]:
        record, typings = run.record, {typing.name: typing for typing in run.typings if typing.name in moved}
        pipeline = "" if typings else f"pipeline {record['hash'][:12]}, "
        yield f"The data was analysed with cytokey {record['version']} ({pipeline}seed {record['seed']})."
        yield from run.steps[0].notes
        if record.get("layer"):
            yield f"The counts were taken from the layer {record['layer']!r}."
        if run.is_applied:
            yield "The model had been fitted to other data, and was applied to these cells unchanged."
        for step in run.steps:
            yield typings[step.name].methods(moved[step.name]) if step.name in typings else self._as_saved[step.name]
            if (earlier := self._earlier_threshold(step, moved)) is not None:
                yield f"That step used the calls at a threshold of {earlier:g}."

    def _earlier_threshold(self, step: StepResult, moved: dict[str, float]) -> float | None:
        """That of the calls which a step went on from, if they now have another."""
        for typing in (typing for run in self.runs for typing in run.typings if typing.prefix == step.types_column):
            earlier = float(step.record.get("calls_threshold", typing.threshold))
            return None if earlier == moved.get(typing.name, typing.threshold) else earlier
        return None

    def _recipe(self, moved: dict[str, float]) -> Iterator[str]:
        """A threshold is set last where the pipeline cannot hold it: for a model, or after steps that used another."""
        sources, to_set = self.sources or ["DATA.h5ad"], []
        yield "import cytokey as ck\n"
        for run in self.runs:
            prefixes = [typing.prefix for typing in run.typings]
            needed = (self._earlier_threshold(step, moved) for step in self.steps if step.types_column in prefixes)
            earlier = next((threshold for threshold in needed if threshold is not None), None)
            if run is self.runs[0]:
                yield f"adata = {run.call(repr(sources if sources[1:] else sources[0]), self.key, earlier)}.adata"
            else:
                yield run.call("adata", self.key, earlier)
            to_set += run.typings if run.is_applied or earlier is not None else []
        key = f", key={self.key!r}" * (self.key != DEFAULT_KEY)
        for typing in to_set:
            yield f"ck.set_threshold(adata, {moved.get(typing.name, typing.threshold)!r}, step={typing.name!r}{key})"
