"""`help()` must explain every public name: each parameter, its default, and what is returned."""

import ast
import dataclasses
import inspect
import re
import typing
from collections.abc import Iterator
from functools import cached_property

import pytest
from numpydoc.docscrape import ClassDoc, FunctionDoc, get_doc_object
from numpydoc.validate import validate

import boostrank as br

NOT_REQUIRED = {
    "ES01",  # An extended summary.
    "EX01",  # Examples.
    "SA01",  # See Also.
    "PR03",  # The signature's order, which in a dataclass puts the inherited options first.
}
# Users receive result objects and never build them, so their constructors need no description.
CONSTRUCTOR_CHECKS = {"PR01", "PR02"}


def is_ours(thing) -> bool:
    return getattr(thing, "__module__", "").startswith("boostrank.")


def public_objects() -> dict[str, object]:
    """Return the objects in `boostrank`, without those whose extra is not installed."""
    found = {}
    for name in dir(br):
        try:
            found[name] = getattr(br, name)
        except ImportError:
            continue
    return {name: thing for name, thing in found.items() if callable(thing) and is_ours(thing)}


def returned_classes(function) -> Iterator[type]:
    """Yield boostrank's classes that the function's return annotation names."""
    function = inspect.unwrap(function)
    annotation = function.__annotations__.get("return")
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, function.__globals__)
        except NameError:  # It names a type that is imported only for the type checker.
            return
    for candidate in typing.get_args(annotation) or [annotation]:
        if inspect.isclass(candidate) and is_ours(candidate):
            yield candidate


def underlying_function(member):
    """Return the function behind a method or property, or None for any other attribute."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    function = inspect.unwrap(member)  # Static methods and scikit-learn's `available_if`.
    return function if inspect.isfunction(function) else None


def public_members(cls: type) -> Iterator[tuple[type, str]]:
    """Yield each public method and property that boostrank defines, with the class that does."""
    for owner in filter(is_ours, cls.__mro__):
        for name, member in vars(owner).items():
            is_public = not name.startswith("_") or name == "__call__"
            if is_public and is_ours(underlying_function(member)):
                yield owner, name


def stated_default(type_line: str):
    """Return the text of the default in a line such as ``int, default 10``, or None."""
    match = re.search(r"\bdefault[ =:]+(.+)$", type_line)
    if match:
        return match.group(1).strip("` ")
    return "None" if re.search(r"\boptional$", type_line) else None


def is_same_value(text: str, value) -> bool:
    try:
        stated = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text == repr(value)
    return stated == value and isinstance(stated, bool) == isinstance(value, bool)


def default_problems(thing, doc) -> Iterator[str]:
    parameters = inspect.signature(thing).parameters
    for entry in [*doc["Parameters"], *doc["Other Parameters"]]:
        stated = stated_default(entry.type)
        for name in entry.name.split(", "):
            if name not in parameters:
                continue
            default = parameters[name].default
            if default is inspect.Parameter.empty:
                if stated is not None:
                    yield f'"{name}" is required, but its type line gives a default'
            elif stated is None or not is_same_value(stated, default):
                ending = "optional" if default is None else f"default {default!r}"
                yield f'The type line of "{name}" should end with ", {ending}"'


def validator_problems(doc, ignored=frozenset()) -> list[str]:
    errors = validate(doc)["errors"]
    return [f"{code}: {text}" for code, text in errors if code not in NOT_REQUIRED | ignored]


def problems(thing) -> list[str]:
    """Return what is wrong with the docstring of a function, or of a class that users build."""
    doc = ClassDoc(thing) if inspect.isclass(thing) else FunctionDoc(thing)
    return [*validator_problems(doc), *default_problems(thing, doc)]


def result_problems(cls: type) -> list[str]:
    """Return what is wrong with the docstring of a class that users only receive."""
    doc = ClassDoc(cls, config={"show_class_members": False})
    found = validator_problems(doc, CONSTRUCTOR_CHECKS)
    fields = list(getattr(cls, "_fields", []))
    if dataclasses.is_dataclass(cls):
        fields = [field.name for field in dataclasses.fields(cls)]
    described = set()
    for entry in [*doc["Attributes"], *doc["Parameters"]]:
        if entry.type and entry.desc:
            described.update(entry.name.split(", "))
    for name in fields:
        if name not in described and not name.startswith("_"):
            found.append(f'Attributes should give "{name}" a type and a description')
    return found


def member_problems(owner: type, name: str) -> list[str]:
    """Return what is wrong with the docstring of a method or a property."""
    member = vars(owner)[name]
    function = underlying_function(member)
    if not function.__doc__ and inherits_docstring(owner, name):
        return []
    if isinstance(member, property | cached_property):
        return validator_problems(get_doc_object(member))
    return problems(function)


def inherits_docstring(owner: type, name: str) -> bool:
    """Return whether `help()` shows a parent's docstring, which has the same parameters."""
    parameters = list(inspect.signature(underlying_function(vars(owner)[name])).parameters)
    for parent in filter(is_ours, owner.__mro__[1:]):
        overridden = underlying_function(vars(parent).get(name))
        if overridden is not None and overridden.__doc__:
            return list(inspect.signature(overridden).parameters) == parameters
    return False


def result_classes(public: dict[str, object]) -> dict[str, type]:
    """Return the classes that public functions return and that have no public name."""
    found = {}
    for function in filter(inspect.isfunction, public.values()):
        for cls in returned_classes(function):
            if cls not in public.values():
                found[cls.__name__] = cls
    return found


def members_of(classes) -> dict[str, tuple[type, str]]:
    found = {}
    for cls in filter(inspect.isclass, classes):
        for owner, name in public_members(cls):
            found[f"{owner.__name__}.{name}"] = (owner, name)
    return found


PUBLIC = public_objects()
RESULTS = result_classes(PUBLIC)
MEMBERS = members_of([*PUBLIC.values(), *RESULTS.values()])


def assert_none(found: list[str]) -> None:
    assert not found, "\n".join(found)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_name(name):
    assert_none(problems(PUBLIC[name]))


@pytest.mark.parametrize("name", RESULTS)
def test_result_class(name):
    assert_none(result_problems(RESULTS[name]))


@pytest.mark.parametrize("name", sorted(MEMBERS))
def test_method_or_property(name):
    assert_none(member_problems(*MEMBERS[name]))


def test_the_search_reaches_names_results_and_inherited_members():
    assert set(br.__all__) <= set(PUBLIC)
    assert {"Comparison", "Evaluation", "Metric", "RankingData", "Scorer", "TrecRun"} <= set(
        RESULTS
    )
    member_names = {name for _, name in MEMBERS.values()}
    assert {"__call__", "booster_", "gradients", "predict_proba", "save"} <= member_names


SOUND_DOCSTRING = """Return the first rows.

    Parameters
    ----------
    rows : list
        The rows to choose from.
    k : int, default 10
        How many rows to keep.

    Returns
    -------
    list
        At most ``k`` rows.
    """


@pytest.mark.parametrize(
    ("sound", "faulty", "complaint"),
    [
        ("", "", None),
        ("Return the first rows.\n", "", "SS01"),
        ("    rows : list\n        The rows to choose from.\n", "", "PR01"),
        ("rows : list", "rows", "PR04"),
        (", default 10", "", 'should end with ", default 10"'),
        (", default 10", ", default 5", 'should end with ", default 10"'),
        (", default 10", ", optional", 'should end with ", default 10"'),
        ("rows : list", "rows : list, optional", "is required"),
        ("Returns\n    -------", "Notes\n    -----", "RT01"),
    ],
)
def test_the_check_finds_each_fault(sound, faulty, complaint):
    def first(rows, k=10):
        return rows[:k]

    first.__doc__ = SOUND_DOCSTRING.replace(sound, faulty)
    found = problems(first)
    if complaint is None:
        assert found == []
    else:
        assert complaint in "\n".join(found)
