"""The manual names only pages, headings, commands and options that exist."""

import re
from pathlib import Path

import pytest
import typer

from unlearn_guard.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((path, anchor))
    assert broken == []


@each_page
def test_commands_have_the_options_that_are_shown(page):
    commands, unknown = dict(typer.main.get_command(app).commands), []
    commands |= {f"requests {name}": one for name, one in commands["requests"].commands.items()}
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    shown = r"(?m)(?:^|`|bin/)unlearn-guard ((?:requests )?[a-z]+)((?: [^`#|\n]*)? --[^`#|\n]*)"
    for name, rest in re.findall(shown, text):
        known = {flag for one in commands[name].params for flag in (*one.opts, *one.secondary_opts)} | {"--help"}
        unknown += [(name, flag) for flag in re.findall(r" (--[a-z-]+)", rest.split(" -- ")[0]) if flag not in known]
    assert unknown == []
