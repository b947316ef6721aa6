"""The immutable tree: nodes, linear expressions, swarms and traversal."""
