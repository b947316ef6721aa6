"""Pictures of regions: what goes on which axes, and which colour stands for which value."""

from collections.abc import Mapping
from itertools import chain, product
from typing import Any

import numpy as np

from polyra_logic.data.names import Names, NamesLike, chosen_names
from polyra_logic.data.tables import Table
from polyra_logic.notation.text import value_text
from polyra_logic.plot.cases import Cases, Layer
from polyra_logic.plot.shapes import pale
from polyra_logic.plot.view import views_of
from polyra_logic.tree.nodes import FALSE
from polyra_logic.tree.region import Region

_MAX_GRID = 5  # variables; their ten panels fill a page
_MAX_COLOURS = 10  # those of matplotlib's own cycle
_INCHES_PER_VALUE = 0.3  # a line of text and some space


def plot(
    region: Region,
    ax: Any,
    data: Table | None,
    names: NamesLike | None,
    at: Mapping[str, Any] | None,
    color: Any,
) -> Any:
    """Draw the region, and return the axes."""
    if not region.variables:
        raise ValueError(f"{region!r} has no variables to draw")
    at = {name: (at or {})[name] for name in chosen_names(list(at or {}), region.variables)}
    cases = Cases(region, data, at)
    free = [name for name in region.variables if name not in at]
    chosen = chosen_names(free if names is None else names, region.variables)
    shown = tuple(name for name in chosen if name in cases.numeric)
    categories = [name for name in chosen if name in cases.free]
    if not (shown or categories):
        raise ValueError("at fixes every variable, so none is left to draw")
    if not shown:
        ax = _table(ax, cases, categories[:2], color)
        ax.set_title(_slice_at(at), fontsize="small", parse_math=False, wrap=True)
        return ax
    key = max(categories or cases.free, key=cases.weight, default=None)
    if key is None:
        layers = [cases.whole()]
    elif len(shown) == 1 and categories:
        layers = [cases.layer(key, [code]) for code in cases.codes(key)]
    else:
        layers = _coloured(cases, key)
    picture = _Picture(key, layers, at, color)
    if len(shown) == 1:
        return picture.bars(ax, shown)
    return picture.grid(shown) if ax is None and len(shown) > 2 else picture.pair(ax, shown[:2])


def _coloured(cases: Cases, key: str) -> list[Layer]:
    """A layer for each group of values. The last colour takes all that are left."""
    groups = cases.groups(key)
    if len(groups) > _MAX_COLOURS:
        groups[_MAX_COLOURS - 1 :] = [list(chain(*groups[_MAX_COLOURS - 1 :]))]
    layers = [cases.layer(key, codes) for codes in groups]
    return [
        layer._replace(label=f"{layer.label}: ruled out") if layer.region == FALSE else layer
        for layer in layers
    ]


class _Picture:
    """Layers on shared axes. `key` is the category that tells them apart."""

    def __init__(
        self, key: str | None, layers: list[Layer], at: Mapping[str, Any], color: Any
    ) -> None:
        self._key, self._layers, self._at, self._color = key, layers, at, color
        numeric = layers[0].region.variables
        self._views = views_of(layers, {name: at[name] for name in at if name in numeric})
        self._colors = [f"C{k}" for k in range(len(layers))] if layers[1:] else [color]

    def bars(self, ax: Any, shown: Names) -> Any:
        """One variable, with a row for each layer."""
        count = len(self._layers)
        ax = ax or _new_axes(6, 1.8 + _INCHES_PER_VALUE * (count - 1))
        for level, view in enumerate(self._views):
            view.draw(ax, shown, self._color, level=level)
        ax.set(yticks=[], ylim=(count - 0.3, -0.7))
        if self._key is not None:
            _name_values(ax.yaxis, self._key, [layer.label for layer in self._layers])
        return self._titled(ax, shown)

    def pair(self, ax: Any, shown: Names) -> Any:
        """Two variables."""
        ax = ax or _new_axes(5.5 + 1.5 * (self._key is not None), 4.5)
        self._draw(ax, shown)
        self._legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
        return self._titled(ax, shown)

    def grid(self, shown: Names) -> Any:
        """Each pair of the first few variables."""
        drawn = shown[:_MAX_GRID]
        count = len(drawn) - 1
        axes = _new_axes(1 + 2.2 * count, 1 + 2.2 * count, count)
        for (row, column), ax in np.ndenumerate(axes):
            if column > row:
                ax.set_axis_off()
            else:
                self._draw(ax, (drawn[column], drawn[row + 1]))
                ax.label_outer()
        self._legend(axes[0, -1], loc="upper right")
        part = f" (the first {len(drawn)} of {len(shown)} variables)" * (len(drawn) < len(shown))
        caption = self._caption(()).replace("Slice at", "slice through", 1)
        title = f"Pairs{part}. Each is a {caption}"
        axes[0, 0].figure.suptitle(title, fontsize="small", parse_math=False, wrap=True)
        return axes

    def _draw(self, ax: Any, shown: Names) -> None:
        for view, color in zip(self._views, self._colors, strict=True):
            view.draw(ax, shown, color, color if self._views[1:] else "0.15")

    def _legend(self, ax: Any, **place: Any) -> None:
        from matplotlib.patches import Patch

        if self._key is not None:
            patches = [Patch(facecolor=pale(color), edgecolor=color) for color in self._colors]
            labels = [layer.label for layer in self._layers]
            legend = ax.legend(patches, labels, title=self._key, fontsize="small", **place)
            for text in (legend.get_title(), *legend.get_texts()):
                text.set_parse_math(False)

    def _titled(self, ax: Any, shown: Names) -> Any:
        if caption := self._caption(shown):
            ax.set_title(caption, fontsize="small", parse_math=False, wrap=True)
        return ax

    def _caption(self, shown: Names) -> str:
        given = {name: value for name, value in self._at.items() if name not in shown}
        hidden = self._views[0].hidden(shown)
        if all(view.hidden(shown) == hidden for view in self._views):
            return _slice_at(hidden | given)
        typical = f"a typical point for each {self._key}"
        return f"{_slice_at(given)} and {typical}" if given else f"Slice at {typical}"


def _table(ax: Any, cases: Cases, names: list[str], color: Any) -> Any:
    """One or two categories, with a filled cell for each value or pair that is allowed."""
    from matplotlib.patches import Rectangle

    codes = [cases.codes(name) for name in names]
    rows, columns = len(codes[0]), len(codes[1]) if names[1:] else 1
    ax = ax or _new_axes(3 + _INCHES_PER_VALUE * 2 * columns, 2 + _INCHES_PER_VALUE * rows)
    for cell in product(*codes):
        y, x = (*cell, 0)[:2]
        if cases.allows(dict(zip(names, cell, strict=True))):
            corner = x - 0.45, y - 0.45
            ax.add_patch(Rectangle(corner, 0.9, 0.9, facecolor=pale(color), edgecolor=color))
    down, across = [*map(cases.column, names), np.zeros(len(cases.column(names[0])))][:2]
    ax.plot(*np.unique([across, down], axis=1), ".", color="0.15")
    ax.set(xticks=[], xlim=(-0.6, columns - 0.4), ylim=(rows - 0.4, -0.6))
    for axis, name, own in zip((ax.yaxis, ax.xaxis), names, codes, strict=False):
        _name_values(axis, name, [cases.label(name, [code]) for code in own])
    ax.tick_params("x", labelrotation=90)
    return ax


def _new_axes(width: float, height: float, count: int = 1) -> Any:
    import matplotlib.pyplot as plt

    return plt.subplots(count, count, figsize=(width, height), layout="constrained")[1]


def _name_values(axis: Any, name: str, labels: list[str]) -> None:
    axis.set_ticks(range(len(labels)), labels, parse_math=False)
    axis.set_label_text(name, parse_math=False)


def _slice_at(values: Mapping[str, Any]) -> str:
    fixed = [
        f"{name} = {value_text(value) if isinstance(value, str | bool) else format(value, '.4g')}"
        for name, value in values.items()
    ]
    return ("Slice at " + ", ".join(fixed[:8]) + ", ..." * (len(fixed) > 8)) if fixed else ""
