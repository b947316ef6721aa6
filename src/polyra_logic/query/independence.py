"""An And over separate variables is a product, whose factors can be treated one at a time."""

from polyra_logic.data.names import Names
from polyra_logic.rewrite.simplify import simplify
from polyra_logic.tree.nodes import And, leaves, map_leaves, operands
from polyra_logic.tree.region import Region


def used_names(region: Region) -> set[str]:
    """The variables on which the region may depend."""
    return {name for leaf in leaves(region) for name in leaf.used_variables()}


def narrowed(region: Region, names: Names) -> Region:
    """The region over just these variables, which include all that it depends on."""
    return And._of([map_leaves(region, lambda leaf: leaf.narrowed(names))], names, names)


def factors(region: Region) -> list[Region]:
    """Regions over separate variables, each of them in one, whose product is the region."""
    groups: list[tuple[set[str], list[Region]]] = [({name}, []) for name in region.variables]
    home = {name: group for group in groups for name in group[0]}
    for conjunct in operands(simplify(region), And):
        tied = {id(home[name]): home[name] for name in used_names(conjunct)}
        if not tied:
            return [region]
        first, *rest = sorted(tied.values(), key=lambda group: -len(group[1]))
        for names, conjuncts in rest:
            first[0].update(names)
            first[1].extend(conjuncts)
            home.update(dict.fromkeys(names, first))
        first[1].append(conjunct)
    distinct = {id(group): group for group in home.values()}.values()
    if len(distinct) <= 1:
        return [region]
    return [
        narrowed(And(*conjuncts), tuple(name for name in region.variables if name in names))
        for names, conjuncts in distinct
    ]
