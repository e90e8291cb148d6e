"""Generated sections of the docs, which are delimited by <!-- NAME --> and <!-- end -->."""

from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
ACCURACY_PAGE = PROJECT_ROOT / "docs" / "accuracy.md"
METHODS_PAGE = PROJECT_ROOT / "docs" / "methods.md"


def replace_section(page, name, text):
    """Return the page with `text` as the content of the section `name`."""
    before, after = page.split(f"<!-- {name} -->")
    return f"{before}<!-- {name} -->\n\n{text}\n\n{after[after.index('<!-- end -->') :]}"


def format_table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
