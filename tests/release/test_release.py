"""Programs and files from a release keep working. The files in `0.1.0` were written by that release."""

import inspect
import math
import pickle
import re
import zipfile
from pathlib import Path
from typing import get_overloads

import pytest
import torch

from neml2.testing import assert_identical
from tests.release import samples
from tests.release.api import parameters, public_things

RELEASE = Path(__file__).parent / "0.1.0"


def test_pickles_of_every_type_open():
    found, expected = pickle.loads((RELEASE / "values.pickle").read_bytes()), samples.values()
    assert found.keys() == expected.keys()
    for name in expected:
        assert_identical(found[name], expected[name])


def test_an_exported_program_runs_at_another_size():
    fields = samples.values(steps=5)
    results = torch.export.load(RELEASE / "doubled.pt2").module()(fields)
    for name, value in fields.items():
        result = results[name]
        assert (type(result), result.dims, result.roles) == (type(value), value.dims, value.roles)
        assert torch.equal(result.data, 2 * value.data)


def test_the_frozen_files_name_no_path():
    with zipfile.ZipFile(RELEASE / "doubled.pt2") as archive:
        contents = [archive.read(name) for name in archive.namelist()]
    for content in [*contents, (RELEASE / "values.pickle").read_bytes()]:
        assert not re.search(rb"/\w+/[\w./-]+\.py", content)


def takes_every_call(now, then):
    """Whether every call that fitted the signature `then` means the same to `now`."""
    for position, old in enumerate(then.parameters.values()):
        new = now.parameters.get(old.name)
        if new is None or new.kind not in (old.kind, new.POSITIONAL_OR_KEYWORD):
            return False
        if old.kind < old.VAR_POSITIONAL and list(now.parameters).index(old.name) != position:
            return False
        if old.default is not old.empty and repr(new.default) != repr(old.default):
            return False
    added = [new for new in now.parameters.values() if new.name not in then.parameters]
    return all(
        new.default is not new.empty or new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD) for new in added
    )


def signature(text):
    return inspect.signature(eval(f"lambda {text[1:-1]}: None", {"nan": math.nan}))


def first_form(thing):
    """The signature; of a method that only chooses between its overloads, the first of those."""
    if str(parameters(thing)) == "(*args, **kwargs)" and inspect.ismethod(thing) and get_overloads(thing):
        return parameters(get_overloads(thing)[0].__get__(None, thing.__self__))
    return parameters(thing)


def test_every_public_name_takes_the_calls_that_it_took():
    things, broken = public_things(), []
    for line in (RELEASE / "api.txt").read_text().splitlines():
        name, _, text = line.partition(" ")
        if name not in things or (text and not takes_every_call(first_form(things[name]), signature(text))):
            broken.append(line)
    assert broken == []


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("(a, b=1, d=0, *, c=2, e=3)", True),
        ("(a, b=1, c=2)", True),
        ("(a, *, b=1, c=2)", False),
        ("(a, d=0, b=1, *, c=2)", False),
        ("(x, b=1, *, c=2)", False),
        ("(a, b=2, *, c=2)", False),
        ("(a, b=1, *, c=2, e)", False),
    ],
)
def test_what_counts_as_a_break(now, fits):
    assert takes_every_call(signature(now), signature("(a, b=1, *, c=2)")) == fits
