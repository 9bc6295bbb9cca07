"""Kernel launches, counted in the text of a program that XLA has compiled for a GPU."""

import re
from collections.abc import Sequence

_NO_LAUNCH = {"parameter", "get-tuple-element", "tuple", "bitcast", "constant", "opt-barrier"}
_HEADER = re.compile(r"(ENTRY )?%([\w.\-]+) .*\{\s*$")
_STEP = re.compile(r"\s+(?:ROOT )?%[\w.\-]+ = .*? ([a-z][a-z\-]*)\(")
_CALLED = re.compile(r"branch_computations=\{[^}]*|(?:_computation|to_apply)=%[\w.\-]+")


def count_launches(text: str, trips: Sequence[float]) -> float:
    """The launches of one call, in sequence. A choice counts as its longest branch.

    A loop of fixed length counts in full. The others make `trips`, from the outermost inwards.
    """
    bodies: dict[str, list[tuple[str, str]]] = {}
    body: list[tuple[str, str]] = []
    for line in text.splitlines():
        if header := _HEADER.match(line):
            body = bodies.setdefault("ENTRY" if header[1] else header[2], [])
        elif step := _STEP.match(line):
            body.append((step[1], line))

    def of_body(name: str, depth: int) -> float:
        return sum(of_step(operation, line, depth) for operation, line in bodies[name])

    def of_step(operation: str, line: str, depth: int) -> float:
        if operation == "while":
            test, inside = (
                re.findall(rf"{key}=%([\w.\-]+)", line)[0] for key in ("condition", "body")
            )
            if known := re.search(r'"known_trip_count":\{"n":"(\d+)"', line):
                return int(known[1]) * of_body(inside, depth)
            count = trips[depth]
            return count * of_body(inside, depth + 1) + (count + 1) * of_body(test, depth + 1)
        if operation in ("conditional", "call"):
            called = re.findall(r"%([\w.\-]+)", " ".join(_CALLED.findall(line)))
            return max(of_body(name, depth) for name in called)
        return operation not in _NO_LAUNCH

    return of_body("ENTRY", 0)
