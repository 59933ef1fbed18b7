"""The modes step."""

from typing import Literal

from cytokey.spec.gene_sets import GeneSetsRef
from cytokey.spec.nodes import Builder
from cytokey.spec.steps.base import Step


class ModesStep(Step):
    do: Literal["modes"]
    gene_sets: GeneSetsRef

    def compile(self, name: str, builder: Builder) -> str:
        raise NotImplementedError
