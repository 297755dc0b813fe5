"""Links and mentions lead to pages that exist. test_installing.py does the same for the wheel."""

import re

from testbed.links import anchors_of, dead_links, links_of
from testbed.studies import CHECKOUT

DOCS = CHECKOUT / "docs"
SOURCES = [
    "Makefile",
    "Snakefile",
    "benchmarks/*.py",
    "config/*",
    "envs/*",
    "examples/*/*",
    "examples/*/config/*",
    "profiles/*/*",
    "testbed/**/*",
    "workflow/**/*",
]


def test_every_link_and_anchor_resolves():
    assert dead_links(CHECKOUT) == []


def test_dead_links_are_found(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "CHANGELOG.md").write_text("[up](..) [web](https://example.org/gone.md)")
    (tmp_path / "docs/a.md").write_text("# A site's `rules`\n```sh\n# comment\n[x](code.md)\n```\n")
    links = ["docs/a.md#a-sites-rules", "docs/a.md#comment", "docs/b.md", "#none"]
    (tmp_path / "README.md").write_text(" ".join(f"[`a`\nb]({link})" for link in links))
    assert dead_links(tmp_path) == [*(f"README.md: {e}" for e in links[1:]), "CHANGELOG.md: .."]


def test_every_page_that_the_sources_name_exists():
    paths = [path for pattern in SOURCES for path in CHECKOUT.glob(pattern)]
    mentions = {
        (str(path.relative_to(CHECKOUT)), page, anchor)
        for path in paths
        if path.is_file() and path.suffix != ".pyc"
        for page, anchor in re.findall(
            r"\bdocs/([\w/-]+\.md)(?:#([\w-]+))?", path.read_text(errors="replace")
        )
    }
    assert ("config/config.yaml", "reference/config.md", "") in mentions
    assert not [
        (source, page, anchor)
        for source, page, anchor in sorted(mentions)
        if not (DOCS / page).is_file() or (anchor and anchor not in anchors_of(DOCS / page))
    ]


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {target for _, target, _ in links_of(index)}
    assert {page.resolve() for page in DOCS.rglob("*.md") if page != index} - listed == set()
