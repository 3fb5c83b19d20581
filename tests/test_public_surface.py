"""`python -m tests.test_public_surface` prints the lines that `public_surface.txt` should hold."""

import inspect
import re
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from langchain_icat.cli import main
from langchain_icat.evaluation.experiment import Experiment

ROOT = Path(__file__).parents[1]
MODULES = ["", ".parsing", ".datasets", ".evaluation", ".llamaindex"]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    text = str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
    # A function's address, and a long text's wording, are no part of the promise.
    return re.sub(r"""<function .*?>|(?<==)('[^']{80,}'|"[^"]{80,}")""", "...", text)


def describe(name, thing):
    if not inspect.isclass(thing):
        yield f"{name}{signature(thing)}"
        return
    yield f"class {name}"
    own = [base for base in thing.__mro__ if base.__module__.startswith("langchain_icat")]
    for base in own:
        for member, value in vars(base).items():
            function = getattr(value, "__func__", getattr(value, "fget", value))
            if not inspect.isfunction(function) or function.__module__ != base.__module__:
                continue
            if member == "__init__" or not member.startswith("_"):
                yield f"{name}.{member}{signature(function)}"
        if issubclass(base, BaseModel):
            yield from (f"{name}.{field}" for field in inspect.get_annotations(base))


def public_names():
    found = {}
    for module in (import_module(f"langchain_icat{suffix}") for suffix in MODULES):
        for name in module.__all__:
            found.setdefault(getattr(module, name), f"{module.__name__}.{name}")
    return {name.removeprefix("langchain_icat."): thing for thing, name in found.items()}


def surface():
    lines = [line for name, thing in public_names().items() for line in describe(name, thing)]
    lines.append(f"evaluation options{signature(Experiment)}")
    for name, command in {"": main, **main.commands}.items():
        lines += [f"langchain-icat {name} {' '.join(p.opts)}" for p in command.params]
    return list(dict.fromkeys(lines))


def test_names_signatures_and_flags_are_as_pinned():
    assert surface() == (ROOT / "tests/public_surface.txt").read_text().splitlines()


def test_the_reference_lists_every_name():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [n for n in public_names() if f"`{n.rpartition('.')[2]}`" not in reference] == []


if __name__ == "__main__":
    print("\n".join(surface()))
