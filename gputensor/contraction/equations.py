"""Reads einsum's and ncon's notations, and checks them against the operands' shapes."""

import functools
import math
import operator
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

Label: TypeAlias = Hashable
Term: TypeAlias = tuple[Label, ...]
Path: TypeAlias = tuple[tuple[int, int], ...]


class Equation(NamedTuple):
    """Labels as the caller gave them. A term may hold an Ellipsis, and the output be implicit."""

    inputs: tuple[Term, ...]
    output: Term | None


@dataclass(frozen=True)
class Network:
    """One label for each axis. An operand's axes of extent 1 matter to nothing, and have None."""

    inputs: tuple[Term, ...]
    output: Term
    extents: Mapping[Label, int]

    def size(self, labels: Iterable[Label]) -> int:
        return math.prod([self.extents[label] for label in labels])

    def without(self, removed: Sequence[Label]) -> "Network":
        """The network that is left once each of some labels has been given one value."""

        def rest(term: Term) -> Term:
            return tuple(label for label in term if label not in removed)

        return Network(tuple(map(rest, self.inputs)), rest(self.output), self.extents)


@dataclass(frozen=True)
class _Dots:
    """The label of one of the axes that `...` stands for, counted from the right."""

    axis: int

    def __repr__(self) -> str:
        return f"... (axis {self.axis})"


def distinct(term: Iterable[Label]) -> Term:
    """The labels of a term, once each and without None."""
    return tuple(dict.fromkeys([label for label in term if label is not None]))


def count_uses(network: Network) -> Counter[Label]:
    """How many terms have each label, the output included."""
    return Counter(
        [label for term in (*network.inputs, network.output) for label in distinct(term)]
    )


def _parse_term(text: str, subscripts: str) -> Term:
    tokens = re.findall(r"\.\.\.|.", text)
    if stray := set(tokens) & set(".,->"):
        raise ValueError(f"einsum: {subscripts!r} has a stray {min(stray)!r}")
    return tuple(... if token == "..." else token for token in tokens)


@functools.lru_cache(1024)
def parse_subscripts(subscripts: str) -> Equation:
    """Any character is a label, except for spaces and the punctuation of the notation."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = tuple(_parse_term(text, subscripts) for text in inputs.split(","))
    return Equation(terms, _parse_term(output, subscripts) if arrow else None)


def parse_interleaved(arguments: Sequence[Any]) -> tuple[Equation, tuple[Any, ...]]:
    """Split `operand, labels, operand, labels, ..., [output]` into an equation and operands."""
    paired = len(arguments) // 2 * 2
    if paired == 0:
        raise ValueError("einsum: needs subscripts and operands, or an operand and its labels")
    given = [*arguments[1:paired:2], *arguments[paired:]]
    try:
        terms = tuple(map(tuple, given))
        usable = not any(None in set(term) for term in terms)
    except TypeError:
        usable = False
    if not usable:
        raise TypeError(f"einsum: labels must be sequences of hashable values, not {given!r}")
    count = paired // 2
    output = terms[count] if len(terms) > count else None
    return Equation(terms[:count], output), tuple(arguments[:paired:2])


def parse_ncon(labels: tuple[Term, ...], forder: Term | None) -> Equation:
    """Positive labels are summed. Negative ones are the result's axes, from -1 down by default."""
    counts = Counter(operator.index(label) for term in labels for label in term)  # type: ignore[arg-type]
    for label, count in counts.items():
        if count != (2 if label > 0 else 1) or label == 0:
            raise ValueError(
                f"ncon: label {label} appears {count} time(s), but a label is either positive and "
                "appears twice, or negative and appears once"
            )
    output = tuple(sorted((label for label in counts if label < 0), reverse=True))
    if forder is not None and Counter(forder) != Counter(output):
        raise ValueError(f"ncon: forder {forder} is not an order of the open labels {output}")
    return Equation(labels, output if forder is None else forder)


def _expand(operation: str, term: Term, count: int) -> Term:
    """Put `count` labels in the place of a term's Ellipsis."""
    if term.count(...) > 1:
        raise ValueError(f"{operation}: the labels {term} have more than one '...'")
    at = term.index(...)
    return (*term[:at], *map(_Dots, range(-count, 0)), *term[at + 1 :])


def _label_axes(operation: str, number: int, term: Term, ndim: int) -> Term:
    if ... in term and len(term) - 1 <= ndim:
        return _expand(operation, term, ndim - len(term) + 1)
    if len(term) != ndim:
        raise ValueError(f"{operation}: operand {number} has rank {ndim} but labels {term}")
    return term


def _measure(
    operation: str, terms: Sequence[Term], shapes: Sequence[Sequence[int]]
) -> dict[Label, int]:
    extents: dict[Label, int] = {}
    for number, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        for label, extent in zip(term, shape, strict=True):
            known = extents.setdefault(label, extent)
            if known == extent:
                continue
            if not isinstance(label, _Dots) or 1 not in (known, extent):
                raise ValueError(
                    f"{operation}: label {label!r} has extent {known}, "
                    f"but extent {extent} in operand {number} of shape {shape}"
                )
            extents[label] = known * extent
    return extents


def _output(operation: str, given: Term | None, terms: Sequence[Term]) -> Term:
    counts = Counter([label for term in terms for label in term])
    dots = sum([isinstance(label, _Dots) for label in counts])
    if given is None:
        once = [label for label in counts if counts[label] == 1 and not isinstance(label, _Dots)]
        try:
            given = (..., *sorted(once))  # type: ignore[type-var]
        except TypeError:
            raise TypeError(f"{operation}: labels {once} have no order; give the output") from None
    if ... in given:
        given = _expand(operation, given, dots)
    elif dots:
        raise ValueError(f"{operation}: the output {given} lacks the '...' of the operands")
    for label in given:
        if label not in counts:
            raise ValueError(f"{operation}: output label {label!r} is in no operand")
        if given.count(label) > 1:
            raise ValueError(f"{operation}: output label {label!r} is repeated")
    return given


@functools.lru_cache(1024)
def _resolve(
    operation: str, equation: Equation, ranks: tuple[int, ...]
) -> tuple[tuple[Term, ...], Term]:
    """The labels of the operands and of the output, with nothing left implicit."""
    if len(equation.inputs) != len(ranks):
        raise ValueError(
            f"{operation}: there are labels for {len(equation.inputs)} operand(s), "
            f"but {len(ranks)} were given"
        )
    terms = tuple(
        _label_axes(operation, number, term, ranks[number])
        for number, term in enumerate(equation.inputs)
    )
    return terms, _output(operation, equation.output, terms)


def build_network(operation: str, equation: Equation, shapes: Sequence[Sequence[int]]) -> Network:
    """Only the axes of `...` broadcast. Any other label has one extent wherever it appears."""
    terms, output = _resolve(operation, equation, tuple(map(len, shapes)))
    extents = _measure(operation, terms, shapes)
    inputs = [
        tuple([None if extent == 1 else label for label, extent in zip(term, shape, strict=True)])
        for term, shape in zip(terms, shapes, strict=True)
    ]
    return Network(tuple(inputs), output, extents)
