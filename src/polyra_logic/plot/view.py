"""Where a picture looks: its window, and the point through which its slices pass."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from polyra_geom import BudgetError, EmptyError, UnboundedError
from polyra_geom.core.arrays import Floats, thinned
from polyra_logic.data.names import Names, positions
from polyra_logic.plot import lattice
from polyra_logic.plot.cases import Layer
from polyra_logic.plot.shapes import MAX_PIECES, draw_area, draw_line
from polyra_logic.query.independence import narrowed
from polyra_logic.query.membership import holds
from polyra_logic.rewrite.substitute import slice_at
from polyra_logic.tree.integer import whole_names
from polyra_logic.tree.leaf import Leaf
from polyra_logic.tree.nodes import Constant, leaves, training_rows_in
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import swarms_in

_MAX_DOTS = 5000  # more only blacken the picture
_MARGIN = 0.06  # of each range, much as matplotlib's own
_SLICE_THICKNESS = 0.15  # the share of the rows, nearest to a slice, that are shown in it


def views_of(layers: list[Layer], at: Mapping[str, float]) -> list["View"]:
    """A view of each layer, all with the same window."""
    outlines = [lattice.relaxed(layer.region) for layer in layers]
    seen = [
        np.vstack([_landmarks(outline), *([] if layer.rows is None else [layer.rows])])
        for layer, outline in zip(layers, outlines, strict=True)
    ]
    # Everything and nothing have no place of their own.
    placed = [
        layer.rows if isinstance(outline, Constant) else own
        for layer, outline, own in zip(layers, outlines, seen, strict=True)
    ]
    points = np.vstack([own for own in placed if own is not None and len(own)] or seen)
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(
        high > low, _MARGIN * (high - low), np.maximum(np.abs(low) / 10, 1.0 * (low == 0))
    )
    window = np.array([low - margin, high + margin])
    return [View(layer, own, window, at) for layer, own in zip(layers, seen, strict=True)]


class View:
    """A numeric region and its rows in a window."""

    def __init__(self, layer: Layer, seen: Floats, window: Floats, at: Mapping[str, float]) -> None:
        self._region, self._data, self._window = layer.region, layer.rows, window
        names, self._whole = layer.region.variables, whole_names(layer.region)
        central = len(names) <= 2 and not lattice.whole_leaves(layer.region)
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        self._through = middle if central else self._typical_point(seen)
        self._through[positions(tuple(at), names)] = list(at.values())

    def hidden(self, shown: Names) -> dict[str, float]:
        """Where the variables that are not shown are fixed."""
        pairs = zip(self._region.variables, self._through.tolist(), strict=True)
        return {name: value for name, value in pairs if name not in shown}

    def draw(self, ax: Any, shown: Names, color: Any, ink: Any = "0.15", level: int = 0) -> None:
        """Two variables, or one at a height `level`. The rows are dots of `ink`."""
        from matplotlib.ticker import MaxNLocator

        columns = positions(shown, self._region.variables)
        flat = narrowed(slice_at(self._region, self.hidden(shown)), shown)
        low, high = self._window[:, columns]
        if ax.has_data():  # keep what is there in view
            limits = np.sort([ax.get_xlim(), ax.get_ylim()])[: len(shown)].T
            low, high = np.minimum(low, limits[0]), np.maximum(high, limits[1])
        dots = self._dots(columns)
        if len(shown) == 1:
            draw_line(ax, flat, low, high, level, color)
            ax.plot(dots[:, 0], np.full(len(dots), level), "|", color=ink, alpha=0.4)
        else:
            draw_area(ax, flat, low, high, color)
            size = np.clip(60 / (len(dots) + 1) ** 0.5, 1, 5)
            ax.plot(*dots.T, ".", color=ink, markersize=size)
            ax.set_ylim(low[1], high[1])
            ax.set_ylabel(shown[1], parse_math=False)
        ax.set_xlim(low[0], high[0])
        ax.set_xlabel(shown[0], parse_math=False)
        for axis, name in zip((ax.xaxis, ax.yaxis), shown, strict=False):
            if name in self._whole:
                axis.set_major_locator(MaxNLocator("auto", integer=True))

    def _dots(self, columns: Any) -> Floats:
        if self._data is None or not len(self._data):
            return np.empty((0, len(columns)))
        rows = self._data
        if len(columns) < rows.shape[1]:
            offset = np.delete((rows - self._through) / np.diff(self._window, axis=0), columns, 1)
            distance = np.linalg.norm(offset, axis=1)
            rows = rows[distance <= np.quantile(distance, _SLICE_THICKNESS)]
        return thinned(rows, _MAX_DOTS)[:, columns]

    def _typical_point(self, seen: Floats) -> Floats:
        """A point inside, near the median of the data or of the region."""
        points = self._data if self._data is not None and len(self._data) else seen
        if self._data is None and not swarms_in(self._region):
            with suppress(UnboundedError, EmptyError):
                points = lattice.relaxed(self._region).sample(200, 0)
        middle = np.median(points, axis=0)
        distance = np.linalg.norm((points - middle) / np.diff(self._window, axis=0), axis=1)
        candidates = np.vstack([middle, points[np.argsort(distance)[:200]]])
        whole = [name in self._whole for name in self._region.variables]
        candidates = np.where(whole, np.round(candidates), candidates)
        inside = holds(self._region, candidates)
        witness = candidates[inside.argmax()] if inside.any() else self._region.is_empty().witness
        return np.array(middle if witness is None else witness)


def _landmarks(region: Region) -> Floats:
    """Points whose box shows the region: its rows, its bounds, or where its planes lie."""
    names = region.variables
    rows = training_rows_in(region, names)
    if isinstance(region, Leaf) and (points := region.spanning_points()) is not None:
        rows = points
    if len(rows):
        return np.vstack([thinned(rows, _MAX_DOTS), rows.min(axis=0), rows.max(axis=0)])
    for subject in (region, *swarms_in(region)):
        with suppress(EmptyError, BudgetError):
            ends = np.array(narrowed(subject, names).bounds(max_steps=2000))
            if np.isfinite(ends).all():
                return ends
    found = [np.empty((0, len(names)))]
    with suppress(BudgetError):
        found += [region.vertices(max_terms=MAX_PIECES)] if not swarms_in(region) else []
    for leaf in leaves(region)[:50] if not sum(map(len, found)) else []:
        with suppress(EmptyError):  # the origin lies on one side of each plane
            sides = narrowed(leaf, names), narrowed(~leaf, names)
            found += [
                max((s.nearest(np.zeros((1, len(names)))) for s in sides), key=np.linalg.norm)
            ]
    points = np.concatenate(found) if sum(map(len, found)) else np.zeros((1, len(names)))
    reach = np.ptp(points, axis=0) / 2
    reach = np.where(reach > 0, reach, np.maximum(np.abs(points).max(axis=0), 1))
    return np.vstack([points.min(axis=0) - reach, points.max(axis=0) + reach])
