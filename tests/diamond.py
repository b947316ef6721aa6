"""A leaf that the library does not know."""

from itertools import product

import numpy as np

from polyra_geom import Polyhedron
from polyra_logic import Case, Leaf, polytope
from polyra_logic.storage.leaves import READERS, Stored, stored

SIGNS = np.array(list(product([-1.0, 1.0], repeat=2)))


class Diamond(Leaf):
    """The points with `abs(matrix @ x + shift).sum() <= 1`. It has only the required methods."""

    def __init__(self, matrix, shift, names):
        super().__init__(names, matrix=np.array(matrix, float), shift=np.array(shift, float))

    def sides(self, normals=SIGNS):
        return Polyhedron(normals @ self.matrix, 1 - normals @ self.shift)

    def holds(self, rows, n_jobs=None):
        return self.sides().contains(rows)

    def outer(self):
        return self.sides(np.vstack([np.eye(2), -np.eye(2)]))

    def split(self, point, clause):
        return [Case(self.sides(), 0)]

    def split_outside(self, point, ranges):
        return [Case(self.sides().beyond(side), 0) for side in range(len(SIGNS))]

    def substituted(self, matrix, shift, names):
        return type(self)(self.matrix @ matrix, self.matrix @ shift + self.shift, names)


class WrittenDiamond(Diamond):
    """One that printers, models and files can take as well."""

    def expanded(self):
        return polytope(self.sides().A, self.sides().b, self.variables)


@stored.register
def _(leaf: WrittenDiamond):
    return Stored({"shift": leaf.shift.tolist()}, {"matrix": leaf.matrix}, version=2)


READERS["WrittenDiamond"] = lambda keys, arrays, names: WrittenDiamond(
    arrays["matrix"], keys["shift"], names
)
