"""What needs attention, as cards whose names lead to their cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cytokey.report.marks import id_of
from cytokey.report.packing import Json
from cytokey.results import Concern, StepResult, surprises_first
from cytokey.spec.base import UNKNOWN, count
from cytokey.steps.compare.result import CompareResult
from cytokey.steps.typing.result import TypingResult


@dataclass(frozen=True)
class Cards:
    """Most are the same at every threshold, so each is kept once."""

    steps: Sequence[StepResult]
    cards: list[Json] = field(default_factory=list)
    _positions: dict[tuple, int] = field(default_factory=dict)

    def attention(self, concerns: Mapping[str, list[Concern]]) -> Json:
        """Given concerns by step: their cards, the checks that found nothing, and the steps without any."""
        made = [(step, concern) for step in self.steps for concern in concerns[step.name]]
        positions = {id(concern): self._position(step, concern) for step, concern in made if concern.items}
        found = surprises_first(concern for _, concern in made)
        titles = dict.fromkeys(concern.title for _, concern in made)
        return {
            "cards": [positions[id(concern)] for concern in found],
            "passed": [title for title in titles if all(concern.title != title for concern in found)],
            "unchecked": [step.name for step in self.steps if not concerns[step.name]],
        }

    def _position(self, step: StepResult, concern: Concern) -> int:
        position = self._positions.setdefault((step.name, concern.title, *concern.items), len(self.cards))
        if position == len(self.cards):
            self.cards.append(_card(step, concern))
        return position


def edited_calls(n_edited: int, typing: TypingResult) -> Iterator[Concern]:
    if n_edited:
        advice = "This page shows the calls that the probabilities give, and not those changes."
        yield Concern(
            "Edited calls", advice, [(f"obs[{typing.prefix!r}]", f"{count(n_edited, 'cell')} changed after the run")]
        )


def _card(step: StepResult, concern: Concern) -> Json:
    return {
        "step": step.name,
        "title": concern.title,
        "advice": concern.advice,
        "isExpected": concern.is_expected,
        "items": [{"name": name, "detail": detail, "to": _lead(step, concern, name)} for name, detail in concern.items],
    }


def _lead(step: StepResult, concern: Concern, name: str) -> Json | None:
    """The page's state that shows what a card names."""
    if isinstance(step, CompareResult):
        return {"tab": "comparison"}
    if concern.about == "modes":
        return {"tab": "pathways", "colour": id_of(step, "mode", name)}
    if not isinstance(step, TypingResult):
        return {"mark": id_of(step, "cells", name)} if concern.about == "cells" else None
    if concern.about == "cells":
        return {"step": step.name} | ({"type": name} if name == UNKNOWN else {"mark": id_of(step, "cells", name)})
    if concern.about == "states":
        labels = step.require_states().table["label"]
        return {"step": step.name, "mark": id_of(step, "state", labels.index[labels == name][0])}
    return {"step": step.name, "type": step.types.index[step.types["name"] == name][0]} if concern.about else None
