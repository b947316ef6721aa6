"""Reading the JSON that polyra 0.1, the swarm paper's own library, saves."""

from typing import Any

import numpy as np

from polyra_logic.tree.build import polytope
from polyra_logic.tree.nodes import FALSE, TRUE, And, Halfspace, Not, Or
from polyra_logic.tree.region import Region
from polyra_logic.tree.traversal import fold


def from_polyra_json(saved: dict[str, Any]) -> Region:
    """The region of a saved `Polyra` model, or of one of its trees."""
    if "learned" in saved and "model" not in saved:
        raise ValueError("the polyra model was saved before it had learned anything")
    root = saved.get("model", saved)
    if "type" not in root:
        raise ValueError("it is not a saved region")
    return fold(root, _children, _node)


def _children(entry: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry["child"]] if "child" in entry else list(entry.get("children", []))


def _node(entry: dict[str, Any], below: list[Region]) -> Region:
    match entry["type"]:
        case "Halfspace":
            A, b = np.asarray(entry["A"], dtype=float), np.ravel(entry["b"])
            return Halfspace(A, b.item()) if A.ndim == 1 else polytope(A.T, b)
        case "RAND":
            return And(*below)
        case "ROR":
            return Or(*below)
        case "RNOT":
            return Not(*below)
        case "RTRUE" | "RFALSE":
            return TRUE if entry["type"] == "RTRUE" else FALSE
    raise ValueError(f"polyra 0.1 has no node of type {entry['type']!r}")
