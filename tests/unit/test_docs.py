"""The manual's links lead somewhere, and the README leads to every page."""

import re

import pytest
from support import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]


def links_in(page):
    for link in re.findall(r"\]\((?!http)([^)]*)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in links_in(page):
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links_in(PAGES[0])}


def test_each_page_that_the_code_names_is_there():
    code = "".join(path.read_text("utf-8") for path in CHECKOUT.glob("freeze_ops/**/*.py"))
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named and all((CHECKOUT / name).is_file() for name in named)
