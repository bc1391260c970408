"""Every public function, method and class has a full numpydoc docstring, with the errors that it raises."""

import ast
import dataclasses
import inspect
import re
import textwrap
from enum import Enum
from functools import cached_property

import pytest
from numpydoc.docscrape import NumpyDocString, get_doc_object
from numpydoc.validate import validate

import pgfs

# An extended summary, "See Also" and an example are given where they help; a returned value may be named.
OPTIONAL = {"ES01", "SA01", "EX01", "RT02"}


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "pgfs"


def members(kind):
    """The name and function of each public method that pgfs wrote, and whether it is a property."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        is_property = isinstance(member, property | cached_property)
        for wrapped in ("fget", "func", "__func__", "fn"):  # `fn` is in scikit-learn's `available_if`
            member = getattr(member, wrapped, member)
        if not name.startswith("_") and inspect.isfunction(member) and is_ours(member):
            yield name, member, is_property


def raised(function, owner=None, seen=()):
    """The errors that a function raises by name, itself or through the private helpers beside it."""
    function = inspect.unwrap(function)
    is_source = inspect.isfunction(function) and function.__code__.co_filename[0] != "<"
    if not is_source or function in seen or (seen and not is_ours(function)):
        return set()
    names = set()
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        match node:
            case ast.Raise(exc=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))) if (
                "Error" in name
            ):
                names.add(name)
            case ast.Call(func=ast.Name(id=name)) if name.startswith("_"):
                names |= raised(function.__globals__.get(name), owner, (*seen, function))
            case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=name)) if name.startswith("_"):
                names |= raised(getattr(owner, name, None), owner, (*seen, function))
    return names - {"NotImplementedError"}


def faults(thing, owner=None, is_property=False):
    doc, ignored = get_doc_object(thing), set(OPTIONAL)
    code = [thing]
    if is_property:  # it reads as an attribute
        code, ignored = [], ignored | {"RT01", "SS05"}
    elif inspect.isclass(thing):
        owner = thing
        code = [each for name in ("__init__", "__post_init__") if is_ours(each := getattr(thing, name, None))]
        is_like_its_base = "__init__" not in vars(thing) and thing.__base__ in (
            pgfs.InputError,
            pgfs.InputWarning,
        )
        if is_like_its_base or issubclass(thing, Enum) or getattr(thing, "_is_protocol", False):
            ignored.add("PR01")
        elif dataclasses.is_dataclass(thing) or issubclass(thing, tuple):  # its fields may be its attributes
            docs = [NumpyDocString(inspect.getdoc(base) or "") for base in thing.__mro__ if is_ours(base)]
            entries = [entry for own in docs for entry in (*own["Parameters"], *own["Attributes"])]
            described = {name for entry in entries for name in entry.name.split(", ")}
            if all(name in described or name[0] == "_" for name in inspect.signature(thing).parameters):
                ignored.add("PR01")
    found = [f"{kind} {message}" for kind, message in validate(doc)["errors"] if kind not in ignored]
    listed = set(re.findall(r"\w+", " ".join(entry.type for entry in doc["Raises"])))
    unlisted = {name for function in code for name in raised(function, owner)} - listed
    return found + [f"Raises does not list {name}" for name in sorted(unlisted)]


def public_objects():
    for name in pgfs.__all__:
        thing = getattr(pgfs, name)
        if inspect.isclass(thing) or inspect.isfunction(thing):
            yield pytest.param(thing, id=f"{thing.__module__}.{name}")


@pytest.mark.parametrize("thing", list(public_objects()))
def test_docstrings(thing):
    found = [f"{thing.__name__}: {fault}" for fault in faults(thing)]
    for name, function, is_property in members(thing) if inspect.isclass(thing) else ():
        found += [f"{function.__module__}.{name}: {each}" for each in faults(function, thing, is_property)]
    if found:
        pytest.fail("\n".join(found), pytrace=False)


def test_a_thin_docstring_is_caught():
    def halve(number):
        """Halve a number."""
        if number % 2:
            raise pgfs.InputError("odd")
        return number // 2

    assert [fault.split()[0] for fault in faults(halve)] == ["PR01", "RT01", "Raises"]
