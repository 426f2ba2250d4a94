"""docs/api.md against the code and the pages that it describes."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import fastsr
from fastsr.cli import COMMANDS, main

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "api.md").read_text(encoding="utf-8")
SIGNATURES = dict(re.findall(r"`(fastsr\.[\w.]+)(\(.*?\))`", PAGE))


def test_names_everything_public():
    public = set()
    for name in fastsr.__all__:
        inner = getattr(getattr(fastsr, name), "__all__", None)
        public |= {f"fastsr.{name}.{each}" for each in inner} if inner else {f"fastsr.{name}"}
    assert public <= SIGNATURES.keys()


@pytest.mark.parametrize("name", [name for name in SIGNATURES if "spandrel" not in name])
def test_signatures_are_the_codes(name):
    written = inspect.signature(eval(f"lambda {SIGNATURES[name][1:-1]}: None")).parameters
    actual = inspect.signature(resolve_name(name)).parameters
    assert [(p.name, p.kind) for p in written.values()] == [
        (p.name, p.kind) for p in actual.values()
    ]
    assert all(p.default in (..., actual[p.name].default) for p in written.values())


@pytest.mark.parametrize("name", COMMANDS)
def test_names_each_command_with_options_that_it_has(name):
    [usage] = re.findall(rf"^\| `fastsr {name}\b.*` \|", PAGE, re.MULTILINE)
    options = {flag for option in main.get_command(None, name).params for flag in option.opts}
    assert set(re.findall(r"--?[a-z]+", usage)) <= options


def test_links_lead_to_headings():
    links = re.findall(r"\]\(([\w.]+)#([\w-]+)\)", PAGE)
    assert links
    for page, anchor in links:
        headings = re.findall(r"^#+ (.*)", (DOCS / page).read_text(encoding="utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
