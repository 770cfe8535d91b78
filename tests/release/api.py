"""The public names with their parameters. `python -m tests.release.api` prints the list for a release."""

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
    for name in sorted({name for owner in ours for name in vars(owner)} - {"__init__", "__init_subclass__"}):
        is_protocol = (
            name.startswith("__") and name.endswith("__") and inspect.isfunction(getattr(cls, name, 0))
        )
        if not name.startswith("_") or is_protocol:
            yield name, getattr(cls, name)


def public_things():
    """Every public object by its dotted name. The members of a class stand under its first name alone."""
    things = {
        f"{module.__name__.replace('neml2_named', 'neml2')}.{name}": getattr(module, name)
        for module in MODULES
        for name in module.__all__
    }
    classes = {}
    for name, thing in things.items():
        if inspect.isclass(thing):
            classes.setdefault(thing, name)
    for title, cls in [*[(title, cls) for cls, title in classes.items()], *_reached_through_values()]:
        things |= {f"{title}:{name}": member for name, member in _members(cls)}
    return things


def parameters(thing):
    """The signature without annotations, or None for what is not called."""
    if not (inspect.isroutine(thing) or (inspect.isclass(thing) and inspect.isfunction(thing.__init__))):
        return None
    given = inspect.signature(thing).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in given if not p.name.startswith("_")])


def listing():
    """A line for each name, except for the members that a class inherits from a public one."""
    things = public_things()
    lines = {name: f"{name} {parameters(thing) or ''}".strip() for name, thing in things.items()}
    for name in sorted(things):
        title, _, member = name.partition(":")
        bases = [base for base in getattr(things.get(title), "__mro__", ())[1:] if base in things.values()]
        inherited = [str(parameters(getattr(base, member))) for base in bases if hasattr(base, member)]
        if str(parameters(things[name])) not in inherited:
            yield lines[name]


if __name__ == "__main__":
    print(*listing(), sep="\n")
