"""The public names. `python -m tests.release.api` prints the list for a release."""

import inspect

import neml2

MODULES = [
    neml2,
    neml2.types,
    neml2.types.functions,
    neml2.crystal,
    neml2.debug,
    neml2.display,
    neml2.testing,
]


def _reached_through_values():
    x, block = neml2.R2.zeros(2).named("g").assign_coords(g=[0, 1]), neml2.Tensor([1])
    for name in ("k", "batch", "dynamic_batch", "sub_batch", "base"):
        yield f"R2.{name}", type(getattr(x, name))
    yield "Tensor.batch", type(block.batch)
    yield "Tensor.base", type(block.base)
    yield "Value.groupby()", type(x.groupby("g"))


def _members(cls):
    ours = [owner for owner in cls.__mro__ if owner.__module__.startswith("neml2")]
    names = {name for owner in ours for name in vars(owner)} - {"__init__", "__init_subclass__"}
    protocols = {name for name in names if name.endswith("__") and inspect.isfunction(getattr(cls, name, 0))}
    return {name for name in names if not name.startswith("_")} | protocols - {"__reduce_ex__"}


def public_names(inherited=True):
    """Every dotted name. The members of a class stand under its first name alone, after a colon."""
    names, classes = set(), {}
    for module in MODULES:
        for name in module.__all__:
            names.add(title := f"{module.__name__.replace('neml2_named', 'neml2')}.{name}")
            if inspect.isclass(thing := getattr(module, name)):
                classes.setdefault(thing, title)
    for title, cls in [*[(title, cls) for cls, title in classes.items()], *_reached_through_values()]:
        skipped = [] if inherited else [_members(base) for base in cls.__mro__[1:] if base in classes]
        names |= {f"{title}:{name}" for name in _members(cls).difference(*skipped)}
    return names


if __name__ == "__main__":
    print(*sorted(public_names(inherited=False)), sep="\n")
