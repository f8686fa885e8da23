"""The examples of the README and docs/, read from the Markdown so that they cannot drift."""

import re

from harness import ROOT

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def examples(page):
    """The language and text of each fenced block. Drawings and output have no language."""
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.S | re.M)
    return [(language, text) for language, text in blocks if language]


def example(page, phrase, placeholders=None):
    """The one example of the page that has the phrase, with the placeholders filled in."""
    (text,) = [text for _, text in examples(page) if phrase in text]
    for placeholder, value in (placeholders or {}).items():
        assert placeholder in text, f"{page} no longer shows {placeholder}"
        text = text.replace(placeholder, str(value))
    return text
