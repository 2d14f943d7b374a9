"""Every example in the manual runs, and the reference names everything public."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import lattice_genome as lg
from lattice_genome.cli.options import GROUPS

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if EXAMPLE.search(page.read_text("utf-8"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            assert program == "lattice-genome" and cli(*arguments)
    if page.name == "tutorial.md":
        monkeypatch.setattr(sys, "argv", ["", "demo", "picture.png"])
        runpy.run_path(str(ROOT / "examples/demo_picture.py"))
        assert Path("picture.png").exists() and Path("figure.pdf").exists()


def test_the_reference_is_complete():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    options = [
        name
        for group in GROUPS.keys() - {"Material", "Patterns", "Sweep"}
        for name in GROUPS[group]
    ]
    assert [name for name in lg.__all__ if f"`{name}`" not in text] == []
    assert [name for name in options if f"`--{name.replace('_', '-')}`" not in text] == []
    assert set(options) == {*vars(lg.Settings()), "settings"}
