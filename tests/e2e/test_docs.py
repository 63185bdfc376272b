"""Every relative link in the repository's Markdown files leads to a file, and to its heading."""

import re
import subprocess
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from harness import ROOT

FENCED_CODE = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
INLINE_CODE = re.compile(r"`[^`\n]*`")
INLINE_LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")
LINK_DEFINITION = re.compile(r"^\[[^\]]+\]: +(\S+)", re.MULTILINE)
HEADING = re.compile(r"^#+ +(.*)", re.MULTILINE)


def markdown_files():
    # Git knows which folders are build outputs, whose packages bring Markdown of their own.
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).exists()]


def prose(page):
    return FENCED_CODE.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives a page's headings. A repeated one gets a number."""
    counts = Counter(
        re.sub(r"[^\w\- ]", "", INLINE_LINK.sub("", heading).strip().lower()).replace(" ", "-")
        for heading in HEADING.findall(prose(page))
    )
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or (target.suffix == ".md" and url.fragment in anchors(target))


def broken_links(page):
    text = INLINE_CODE.sub("", prose(page))
    links = INLINE_LINK.findall(text) + LINK_DEFINITION.findall(text)
    return [link for link in links if not resolves(page, link)]


def test_links_resolve():
    pages = markdown_files()
    assert ROOT / "README.md" in pages
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("link", "is_sound"),
    [
        ("other.md", True),
        ("other.md#cuda-c-and-ptx", True),
        ("#here", True),
        ("#here-1", True),
        ("missing.md", False),
        ("other.md#here", False),
        ("#a-comment", False),
    ],
)
def test_the_check_finds_broken_links(tmp_path, link, is_sound):
    (tmp_path / "other.md").write_text("## CUDA C++ and `PTX`\n")
    page = tmp_path / "page.md"
    page.write_text(f"# Here\n## Here\n```sh\n# A comment\n```\n[`code`]({link}) `f[0](x)`\n")
    assert broken_links(page) == ([] if is_sound else [link])
