"""A fitted model is a graph of operations, with every constant inside. This is the graph; `ops` has the operations.

Calling an operation's function adds it to a graph, and so does arithmetic on an `Op`. Calling the `Op` on cells gives a
value, or a row of values, for each, whatever other cells are in its block.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from importlib import import_module
from inspect import signature
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from numpy.lib.mixins import NDArrayOperatorsMixin

from cytokey.engine.cells import Cells

OPERATIONS: dict[str, Callable[..., Any]] = {}
"""By name and version, as in "linear/1"."""

NEARBY, _ARITHMETIC = "sum_nearby/1", "arithmetic/1"

UFUNCS: dict[str, np.ufunc] = {
    function.__name__: function
    for function in (
        *(np.add, np.subtract, np.multiply, np.divide, np.minimum, np.maximum, np.sqrt, np.log1p, np.exp),
        *(np.log, np.power, np.negative, np.absolute, np.bitwise_and, np.bitwise_or, np.invert, np.tanh),
        *(np.greater, np.greater_equal, np.less, np.less_equal, np.equal, np.not_equal, np.arcsinh),
    )
}


class Op(NDArrayOperatorsMixin):
    """One use of an operation. Each argument is a constant, another `Op`, or a tuple of those."""

    __hash__ = object.__hash__  # Dictionaries then go by identity, while `==` adds an operation.

    def __init__(self, operation: str, arguments: dict[str, Any]) -> None:
        self.operation, self.arguments, self.n_users = operation, arguments, 0
        for op in self.inputs:
            op.n_users += 1

    @property
    def inputs(self) -> list["Op"]:
        values = (item for value in self.arguments.values() for item in (value if type(value) is tuple else [value]))
        return [value for value in values if isinstance(value, Op)]

    @property
    def settled(self) -> "Op":
        """This as a saved model keeps it."""
        return self

    def __call__(self, cells: Cells) -> Any:
        if self not in cells.scores:
            cells.scores[self] = self._compute(cells)
        return cells.scores[self]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs or ufunc.__name__ not in UFUNCS:
            return NotImplemented
        return _arithmetic(ufunc.__name__, inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker has to import the package that adds an operation.
        return _blank, (type(self), OPERATIONS.get(self.operation, operation).__module__), vars(self)

    def at_most(self, limit: float) -> "Op":
        return _arithmetic("minimum", (self, limit))

    def at_least(self, limit: float) -> "Op":
        return _arithmetic("maximum", (self, limit))

    def _compute(self, cells: Cells) -> Any:
        if self.operation == NEARBY and self.arguments["name"] in cells.surroundings:
            return cells.surroundings[self.arguments["name"]]
        arguments = {name: _value_of(argument, cells) for name, argument in self.arguments.items()}
        if self.operation == _ARITHMETIC:
            arguments["terms"] = _aligned(self.arguments["terms"], arguments["terms"])
        return OPERATIONS[self.operation](cells, **arguments)


class OwnGraph(Op):
    """The user's graph. Other cells need ours, which is built only once they come, or the model is saved."""

    def __init__(self, build: Callable[[], Op]) -> None:
        super().__init__("own graph", {})
        self._build = build

    @cached_property
    def settled(self) -> Op:
        return self._build()

    def _compute(self, cells: Cells) -> sp.csr_array:
        return self.settled(cells) if cells.own_graph is None else cells.own_graph


def operation(function: Callable[..., Any] | None = None, *, version: int = 1) -> Callable[..., Op]:
    """Register a function of the cells and its other arguments. In its place comes one that builds an `Op`."""
    if function is None:
        return cast(Any, partial(operation, version=version))
    package = function.__module__.partition(".")[0]
    name = f"{package}.{function.__name__}/{version}".removeprefix("cytokey.")
    OPERATIONS[name] = function
    _, *parameters = signature(function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}

    def build(*values: Any, **arguments: Any) -> Op:
        return Op(name, defaults | dict(zip((each.name for each in parameters), values, strict=False)) | arguments)

    build.__doc__ = function.__doc__
    return build


def in_order(ops: Iterable[Op], *, settle: bool, with_shared: bool = True) -> list[Op]:
    """These and all that they need, each after its inputs. `with_shared` counts what neighbours share among those."""
    ordered: dict[Op, None] = {}
    pending: list[tuple[Op | None, Iterator[Op]]] = [(None, iter(ops))]
    while pending:
        if (op := next(pending[-1][1], None)) is None:
            if (done := pending.pop()[0]) is not None:
                ordered[done] = None
        elif (op := op.settled if settle else op) not in ordered:
            pending.append((op, iter(op.inputs if with_shared or op.operation != NEARBY else ())))
    return list(ordered)


def given(ops: Iterable[Op], known: dict[Op, np.ndarray]) -> dict[Op, np.ndarray]:
    """The values of operations that need nothing of the cells but the `known` values of others."""
    cells = cast(Cells, SimpleNamespace(scores=dict(known)))
    return {op: op(cells) for op in ops}


def _arithmetic(function: str, terms: tuple[Any, ...]) -> Op:
    return Op(_ARITHMETIC, {"function": function, "terms": terms})


def _value_of(argument: Any, cells: Cells) -> Any:
    if not isinstance(argument, Op):
        return tuple(_value_of(item, cells) for item in argument) if type(argument) is tuple else argument
    # What only one operation needs is not kept, or a block would hold every step of every sum.
    return argument._compute(cells) if argument.n_users == 1 and argument not in cells.scores else argument(cells)


def _aligned(terms: tuple[Any, ...], values: tuple[Any, ...]) -> tuple[Any, ...]:
    if all(getattr(value, "ndim", 0) < 2 for value in values):
        return values
    pairs = zip(terms, values, strict=True)
    return tuple(value[:, None] if isinstance(term, Op) and value.ndim == 1 else value for term, value in pairs)


def _blank(kind: type[Op], module: str) -> Op:
    import_module(module)
    return object.__new__(kind)
