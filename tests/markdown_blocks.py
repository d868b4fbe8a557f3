"""The manual's pages, and the fenced blocks of a page, each as (mark, language, text)."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("packages/*/README.md")), *MANUAL]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
