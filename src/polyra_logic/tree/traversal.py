"""The one traversal. It uses no recursion, so a tree may be as deep as memory allows."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Node = TypeVar("Node")
Value = TypeVar("Value")


def fold(
    root: Node,
    children: Callable[[Node], Sequence[Node]],
    combine: Callable[[Node, list[Value]], Value],
    key: Callable[[Node], Hashable] = id,
) -> Value:
    """Combine each node with its children's values, leaves first. A shared node is done once."""
    # Each node is kept beside its value, so that its id cannot be handed to another.
    done: dict[Hashable, tuple[Node, Value]] = {}
    stack: list[tuple[Node, Sequence[Node] | None]] = [(root, None)]
    while stack:
        node, below = stack.pop()
        own = key(node)
        if below is not None:
            done[own] = node, combine(node, [done[key(child)][1] for child in below])
        elif own in done:
            continue
        elif below := children(node):
            stack.append((node, below))
            stack.extend([(child, None) for child in reversed(below)])
        else:
            done[own] = node, combine(node, [])
    return done[key(root)][1]
