"""The manual's links, anchors and source paths lead somewhere."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.needs import ROOT

PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "examples/README.md")]
PAGES += sorted(ROOT.glob("docs/*.md"))


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline_tokens(page):
    return [child for token in parse(page) for child in token.children or ()]


def anchors(page):
    """Name each heading as GitHub does."""
    tokens = parse(page)
    return {
        re.sub(r"[^\w\- ]", "", tokens[at + 1].content.lower()).replace(" ", "-")
        for at, token in enumerate(tokens)
        if token.type == "heading_open"
    }


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = {token.attrs.get("href") or token.attrs.get("src") for token in inline_tokens(page)}
    relative = [link for link in links if link and "://" not in link]
    assert sorted(link for link in relative if not resolves(link, page)) == []


def test_the_readme_links_every_page():
    links = {token.attrs.get("href") for token in inline_tokens(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in PAGES if page.parent == ROOT / "docs"} <= links


@pytest.mark.parametrize("name", ["architecture.md", "development.md"])
def test_the_paths_in_the_guides_to_the_source_exist(name):
    tokens = inline_tokens(ROOT / "docs" / name)
    code = [token.content for token in tokens if token.type == "code_inline"]
    paths = [text for text in code if re.fullmatch(r"[\w.-]+/[\w./-]*", text)]
    bases = (ROOT, ROOT / "src/headrace")
    assert paths
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []


def test_the_pages_that_code_names_exist():
    folders = ("src", "tests", "benchmarks", "broker", "examples")
    missing = [
        (str(file.relative_to(ROOT)), name)
        for folder in folders
        for file in sorted((ROOT / folder).rglob("*.py"))
        for name in re.findall(r"\bdocs/[\w-]+\.md", file.read_text(encoding="utf-8"))
        if not (ROOT / name).exists()
    ]
    assert missing == []
