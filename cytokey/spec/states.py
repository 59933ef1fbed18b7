"""States: what cells of any type may be doing, such as dividing. A cell has one type, and any number of states."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from cytokey.spec import limits
from cytokey.spec.base import INLINE, NAMED, Document, Line, Strict, TypeId, abridged, count, reference_to
from cytokey.spec.lists import MarkerGenes, TypeIds
from cytokey.spec.problems import Fault

STATE_MARK, NICHE_MARK = "state/", "niche/"
"""In a step's `within`, it stands before the id of a state that an earlier run stored. No id holds a slash."""

_BY_ID, _SEVERAL = Tag("<by id>"), Tag("<several>")


class State(Strict):
    """One state. Its markers are genes."""

    model_config = ConfigDict(json_schema_extra={"required": ["index"]})

    label: Line | None = None
    """The name shown to readers: any text."""

    index: Annotated[MarkerGenes, Field(json_schema_extra={"minItems": 1})] = ()
    """The few genes that define the state."""

    predictors: MarkerGenes = ()
    """Genes that rise with them."""

    negative: MarkerGenes = ()
    """Genes that speak against the state."""

    within: TypeIds = ()
    """The ids of the types whose cells can have it. By default, any cell can."""

    @model_validator(mode="after")
    def _has_a_definition(self) -> Self:
        if not self.index:
            raise ValueError("The state has no index markers. List under 'index' at least one gene that shows it.")
        positive = {gene.casefold() for gene in self.positive}
        if both := next((gene for gene in self.negative if gene.casefold() in positive), None):
            raise ValueError(f"{both!r} is both a positive and a negative marker of this state. Remove one of the two.")
        return self

    @property
    def positive(self) -> tuple[str, ...]:
        """Index markers and predictors."""
        return self.index + self.predictors

    @property
    def markers(self) -> tuple[str, ...]:
        return (*self.positive, *self.negative)

    def describe(self, state_id: str) -> str:
        """One line: the id, the label, the first index markers and the types."""
        label = f" ({self.label})" if self.label not in (None, state_id) else ""
        return f"{state_id}{label}: {abridged(self.index)}" + f"; within {abridged(self.within)}" * bool(self.within)


StatesById = Annotated[dict[TypeId, State], Field(max_length=limits.MAX_STATES)]


class States(Document):
    """States for hierarchies to share. Each hierarchy takes those that can occur in its types."""

    kind: Literal["states"] = "states"

    states: Annotated[StatesById, Field(min_length=1)]
    """The states, by id."""

    def summary(self) -> str:
        return count(len(self.states), "state")

    def outline(self) -> Iterator[str]:
        return (state.describe(state_id) for state_id, state in self.states.items())

    def problems(self) -> Iterator[Fault]:
        return state_problems(self.states)


def state_problems(states: Mapping[str, State]) -> Iterator[Fault]:
    """What is wrong with the states of one document, taken together."""
    if len(states) > limits.MAX_STATES:
        yield ("states",), f"There are {len(states):,} states. Keep to the limit of {limits.MAX_STATES:,}."
    first_spelling: dict[str, str] = {}
    for state_id in states:
        if (first := first_spelling.setdefault(state_id.casefold(), state_id)) != state_id:
            yield ("states", state_id), f"This id differs from {first!r} in letter case only. Rename one."


def types_and_states(within: Iterable[str], states: Collection[str]) -> tuple[list[str], list[str]]:
    """The ids in a step's `within`, sorted into those of types and those of states."""
    found: tuple[list[str], list[str]] = [], []
    for name in within:
        found[name in states or name.startswith(STATE_MARK)].append(name.removeprefix(STATE_MARK))
    return found


def _source_shape(value: Any) -> str:
    if isinstance(value, str):
        return NAMED.tag
    is_document = isinstance(value, States) or (isinstance(value, dict) and isinstance(value.get("kind"), str))
    return INLINE.tag if is_document else _BY_ID.tag


def _sources_shape(value: Any) -> str:
    return _SEVERAL.tag if isinstance(value, list | tuple) else _source_shape(value)


_Source = Annotated[Line, reference_to("states"), NAMED] | Annotated[States, INLINE] | Annotated[StatesById, _BY_ID]
_Sources = Annotated[tuple[Annotated[_Source, Discriminator(_source_shape)], ...], Field(max_length=limits.MAX_SOURCES)]
StateSources = Annotated[_Source | Annotated[_Sources, _SEVERAL], Discriminator(_sources_shape)]
