"""The kinds of pipeline step. A new kind is one module here, and its name in `AnyStep`."""

from typing import Annotated

from pydantic import Field

from cytokey.spec.steps.annotate import AnnotateStep
from cytokey.spec.steps.base import Method, Step
from cytokey.spec.steps.modes import ModesStep
from cytokey.spec.steps.typing import TypingStep

AnyStep = Annotated[TypingStep | ModesStep | AnnotateStep, Field(discriminator="do")]

__all__ = ["AnnotateStep", "AnyStep", "Method", "ModesStep", "Step", "TypingStep"]
