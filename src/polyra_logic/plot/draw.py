"""Pictures of regions: polytopes with exact edges, and swarms as a raster."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from polyra_geom import BudgetError, EmptyError, Polyhedron, UnboundedError
from polyra_geom.core.arrays import Floats, thinned
from polyra_geom.polytope.vertices import vertices
from polyra_logic.data.names import Names, NamesLike, chosen_names, positions
from polyra_logic.data.tables import Table, rows_for
from polyra_logic.query.independence import narrowed
from polyra_logic.query.intervals import intervals
from polyra_logic.query.membership import holds
from polyra_logic.query.pieces import polytopes
from polyra_logic.rewrite.substitute import slice_at
from polyra_logic.tree.build import box
from polyra_logic.tree.hull import Hull
from polyra_logic.tree.nodes import And, leaves, training_rows_in
from polyra_logic.tree.region import Region
from polyra_logic.tree.swarm import swarms_in

_PIXELS = 600
_MAX_PIECES = 300
_MAX_DOTS = 5000
_MAX_GRID = 5
_MARGIN = 0.06
_SLICE_THICKNESS = 0.15  # the share of the rows, nearest to a slice, that are shown in it


def plot(
    region: Region,
    ax: Any,
    data: Table | None,
    names: NamesLike | None,
    at: Mapping[str, float] | None,
    color: Any,
) -> Any:
    """Draw the region, and return the axes."""
    import matplotlib.pyplot as plt

    if not region.variables:
        raise ValueError(f"{region!r} has no variables to draw")
    view = _View(region, None if data is None else _complete_rows(region, data), at or {})
    shown = view.free if names is None else chosen_names(names, region.variables)
    if not shown:
        raise ValueError("at fixes every variable, so none is left to draw")
    if ax is None and len(shown) > 2:
        return _grid(plt, view, shown, color)
    if ax is None:
        size = (6, 1.8) if len(shown) == 1 else (5.5, 4.5)
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    view.draw(ax, shown[:2], color)
    if len(shown[:2]) < len(region.variables):
        ax.set_title(view.caption(shown[:2]), fontsize="small", parse_math=False, wrap=True)
    return ax


def _complete_rows(region: Region, data: Table) -> Floats:
    """A row with an empty cell has no place in a picture."""
    rows = rows_for(region, data, allow_missing=True)
    return rows[~np.isnan(rows).any(axis=1)]


def _grid(plt: Any, view: "_View", shown: Names, color: Any) -> Any:
    drawn = shown[:_MAX_GRID]
    count = len(drawn) - 1
    size = 1 + 2.2 * count
    figure, axes = plt.subplots(count, count, figsize=(size, size), layout="constrained")
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_axis_off()
        else:
            view.draw(ax, (drawn[column], drawn[row + 1]), color)
            ax.label_outer()
    part = f" (the first {len(drawn)} of {len(shown)} variables)" * (len(drawn) < len(shown))
    title = f"Pairs{part}. Each is a {view.caption(()).replace('Slice at', 'slice through')}"
    figure.suptitle(title, fontsize="small", parse_math=False, wrap=True)
    return axes


class _View:
    """The window, and the point through which slices pass."""

    def __init__(self, region: Region, data: Floats | None, at: Mapping[str, float]) -> None:
        self._region, self._data, names = region, data, region.variables
        self.free = tuple(name for name in names if name not in at)
        landmarks = _landmarks(region)
        seen = landmarks if data is None else np.vstack([landmarks, data])
        low, high = seen.min(axis=0), seen.max(axis=0)
        margin = np.where(
            high > low, _MARGIN * (high - low), np.maximum(np.abs(low) / 10, 1.0 * (low == 0))
        )
        self._window = np.array([low - margin, high + margin])
        self._through = self._typical_point(seen) if len(names) > 2 else (low + high) / 2
        self._through[positions(chosen_names(list(at), names), names)] = list(at.values())

    def caption(self, shown: Names) -> str:
        """Where the variables that are not shown are fixed."""
        pairs = zip(self._region.variables, self._through, strict=True)
        fixed = [f"{name} = {value:.4g}" for name, value in pairs if name not in shown]
        return "Slice at " + ", ".join(fixed[:8]) + ", ..." * (len(fixed) > 8)

    def draw(self, ax: Any, shown: Names, color: Any) -> None:
        """One or two variables."""
        names = self._region.variables
        columns = positions(shown, names)
        fixed = {name: v for name, v in zip(names, self._through, strict=True) if name not in shown}
        flat, (low, high) = narrowed(slice_at(self._region, fixed), shown), self._window[:, columns]
        if ax.has_data():  # keep what is there in view
            limits = np.sort([ax.get_xlim(), ax.get_ylim()])[: len(shown)].T
            low, high = np.minimum(low, limits[0]), np.maximum(high, limits[1])
        dots = self._dots(columns)
        if len(shown) == 1:
            for start, stop in np.clip(intervals(flat), low, high):
                ax.axvspan(start, stop, 0.25, 0.75, facecolor=_pale(color), edgecolor=color)
            ax.plot(dots[:, 0], np.zeros(len(dots)), "|", color="0.15", alpha=0.4)
            ax.set(yticks=[], ylim=(-1, 1))
        else:
            _fill(ax, flat, low, high, color)
            ax.plot(
                *dots.T, ".", color="0.15", markersize=np.clip(60 / (len(dots) + 1) ** 0.5, 1, 5)
            )
            ax.set_ylim(low[1], high[1])
            ax.set_ylabel(shown[1], parse_math=False)
        ax.set_xlim(low[0], high[0])
        ax.set_xlabel(shown[0], parse_math=False)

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
                points = self._region.sample(200, 0)
        middle = np.median(points, axis=0)
        distance = np.linalg.norm((points - middle) / np.diff(self._window, axis=0), axis=1)
        candidates = np.vstack([middle, points[np.argsort(distance)[:200]]])
        inside = holds(self._region, candidates)
        witness = candidates[inside.argmax()] if inside.any() else self._region.is_empty().witness
        return np.array(middle if witness is None else witness)


def _landmarks(region: Region) -> Floats:
    """Points whose box shows the region: its rows, its bounds, or where its planes lie."""
    names = region.variables
    rows = training_rows_in(region, names)
    if isinstance(region, Hull) and region.image is None:
        rows = region.points
    if len(rows):
        return np.vstack([thinned(rows, _MAX_DOTS), rows.min(axis=0), rows.max(axis=0)])
    for subject in (region, *swarms_in(region)):
        with suppress(EmptyError, BudgetError):
            ends = np.array(narrowed(subject, names).bounds(max_steps=2000))
            if np.isfinite(ends).all():
                return ends
    found = [np.empty((0, len(names)))]
    with suppress(BudgetError):
        found += [region.vertices(max_terms=_MAX_PIECES)] if not swarms_in(region) else []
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


def _fill(ax: Any, flat: Region, low: Floats, high: Floats, color: Any) -> None:
    if not swarms_in(flat):
        with suppress(BudgetError):
            # The clipping edges lie out of view, so an unbounded side shows no outline.
            frame = box(2 * low - high, 2 * high - low, flat.variables)
            _polygons(ax, polytopes(And(flat, frame), _MAX_PIECES), high - low, color)
            return
    pixels = _PIXELS if swarms_in(flat) else _PIXELS // 4
    steps = low + (np.arange(pixels)[:, None] + 0.5) / pixels * (high - low)
    inside = holds(flat, np.stack(np.meshgrid(*steps.T), axis=-1).reshape(-1, 2))
    image = np.where(inside.reshape(pixels, pixels, 1), _pale(color), _pale(color, 0))
    extent = low[0], high[0], low[1], high[1]
    ax.imshow(image, origin="lower", extent=extent, aspect=ax.get_aspect())


def _pale(color: Any, opacity: float = 0.35) -> tuple[float, ...]:
    from matplotlib.colors import to_rgba

    return tuple(to_rgba(color, opacity))


def _polygons(ax: Any, pieces: list[Polyhedron], size: Floats, color: Any) -> None:
    for piece in pieces:
        if len(corners := vertices([piece])):
            offset = (corners - corners.mean(axis=0)) / size
            ring = corners[np.argsort(np.arctan2(offset[:, 1], offset[:, 0]))]
            if len(ring) > 2:
                ax.fill(*ring.T, facecolor=_pale(color), edgecolor=color)
            else:
                ax.plot(*ring.T, "o-", color=color, markersize=4)
