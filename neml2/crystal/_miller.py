"""Miller indices, three or the four of Miller and Bravais, as tuples of integers."""

import itertools

Indices = tuple[int, ...]


def slip_pairs(plane: Indices, direction: Indices) -> list[tuple[Indices, Indices]]:
    """Each plane of a family, with each direction of another that lies in it."""
    pairs = itertools.product(equivalents(plane), equivalents(direction))
    return [(hkl, uvw) for hkl, uvw in pairs if sum([h * u for h, u in zip(hkl, uvw, strict=True)]) == 0]


def slip_label(plane: Indices, direction: Indices) -> str:
    return f"({spelt(plane)})[{spelt(direction)}]"


def spelt(indices: Indices) -> str:
    """The indices as in a label. Of two opposites, that has the one that begins positive."""
    glue = " " if max(map(abs, indices)) > 9 else ""
    return glue.join(map(str, max(indices, tuple([-index for index in indices]))))


def equivalents(indices: Indices) -> list[Indices]:
    """The equivalents in a cube or a hexagonal prism. Of two opposites, the one that begins positive."""
    signs = list(itertools.product((1, -1), repeat=len(indices)))
    if len(indices) == 4:  # the first three add up to zero, so they change sign together
        signs = [sign for sign in signs if sign[0] == sign[1] == sign[2]]
    members = {
        tuple([s * index for s, index in zip(sign, (*order, *indices[3:]), strict=True)])
        for order in itertools.permutations(indices[:3])
        for sign in signs
    }
    return sorted([member for member in members if member > (0,) * len(indices)], reverse=True)
