"""A region with categories as numeric regions, each for some values of one category."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from polyra_geom.core.arrays import Floats
from polyra_logic.data.names import positions
from polyra_logic.data.tables import Table, check_finite
from polyra_logic.notation.text import value_text
from polyra_logic.query.categories import code_of
from polyra_logic.rewrite.encoding import Codebook
from polyra_logic.rewrite.value_sets import cases, fixed, tidied
from polyra_logic.tree.nodes import Or
from polyra_logic.tree.region import MAX_TERMS, Region

_LONGEST_LABEL = 40  # characters; more would squeeze the picture


class Layer(NamedTuple):
    """What one colour shows: a region over the numeric variables, and its rows."""

    label: str
    region: Region
    rows: Floats | None


class Cases:
    """A region and some rows, split by the categories that `at` leaves free.

    Attributes:
        numeric: The numeric variables.
        free: The categories that are not fixed.
    """

    def __init__(self, region: Region, data: Table | None, at: Mapping[str, Any]) -> None:
        self._names, self._codebook = region.variables, Codebook.of(region)
        self.numeric = tuple(name for name in self._names if name not in region._categories)
        self.free = tuple(n for n in self._names if n in region._categories and n not in at)
        codes = {n: code_of(at[n], n, self._codebook) for n in region._categories & at.keys()}
        self._rows = None
        if data is not None:
            rows = self._codebook.select(region, data).rows
            check_finite(rows, self._names, allow_missing=True)
            # A row that lacks a number has no place in a picture.
            kept = ~np.isnan(rows[:, positions(self.numeric, self._names)]).any(axis=1)
            for name, code in codes.items():
                kept &= rows[:, self._names.index(name)] == code
            self._rows = rows[kept]
        self._whole, self._cases = region, []
        if region._categories:
            rest = fixed(region, codes, self._codebook)
            found = cases(rest, self.free, self._codebook, MAX_TERMS)
            self._cases = [case for case in found if not self._numeric(case[1]).is_empty()]
            self._whole = self._numeric(*(part for _, part in self._cases))

    def whole(self) -> Layer:
        """The numbers that are allowed with any values of the free categories."""
        columns = positions(self.numeric, self._names)
        return Layer("", self._whole, None if self._rows is None else self._rows[:, columns])

    def groups(self, name: str) -> list[list[int]]:
        """A category's codes, with those that allow the same numbers together."""
        alike: dict[frozenset[Region], list[int]] = {}
        for code in self.codes(name):
            parts = frozenset(part for choice, part in self._cases if code in choice[name])
            alike.setdefault(parts, []).append(code)
        return list(alike.values())

    def weight(self, name: str) -> float:
        """How much a category would show: its groups, times the share of rows with a value."""
        column = self.column(name)
        return len(self.groups(name)) * (float(np.isfinite(column).mean()) if len(column) else 1)

    def codes(self, name: str) -> list[int]:
        """The listed codes of a category, and that of any other value if it is allowed or seen."""
        *listed, other = sorted(self._codebook.all_codes(name))
        occurs = other in self.column(name) or any(other in c[name] for c, _ in self._cases)
        return listed + [other] * (occurs or not listed)

    def column(self, name: str) -> Floats:
        """The rows' codes of a category."""
        return np.empty(0) if self._rows is None else self._rows[:, self._names.index(name)]

    def layer(self, name: str, codes: list[int]) -> Layer:
        """The numbers that are allowed with some values of one category."""
        parts = (part for choice, part in self._cases if choice[name].intersection(codes))
        rows = self.whole().rows
        own = None if rows is None else rows[np.isin(self.column(name), codes)]
        return Layer(self.label(name, codes), self._numeric(*parts), own)

    def label(self, name: str, codes: list[int]) -> str:
        """Some values, cut short if they are long."""
        texts = [*map(value_text, self._codebook.values[name]), "any other"]
        text = ", ".join(texts[code] for code in codes)
        count = f" ({len(codes)} values)" * (len(codes) > 1)
        return (
            text
            if len(text) <= _LONGEST_LABEL
            else f"{text[: _LONGEST_LABEL - len(count)]}…{count}"
        )

    def allows(self, codes: Mapping[str, int]) -> bool:
        """Whether the region has a point with these codes."""
        return any(all(codes[name] in choice[name] for name in codes) for choice, _ in self._cases)

    def _numeric(self, *parts: Region) -> Region:
        return tidied(Or(*parts), self.numeric, self.numeric, ())
