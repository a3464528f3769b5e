"""The code in docs/, which these tests run as it stands."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code(page: str, heading: str, language: str = "sh") -> str:
    """The first block in `language` after `heading`."""
    text = (ROOT / "docs" / page).read_text()
    found = re.search(rf"^#+ {re.escape(heading)}\n.*?```{language}\n(.*?)```", text, re.M | re.S)
    assert found, f"docs/{page} has no {language} under '{heading}'"
    return found[1]
