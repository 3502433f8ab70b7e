"""Writes the files that are derived from the code. A test fails when they have drifted."""

from pathlib import Path

from tools import kinds_page, schemas, settings_page

ROOT = Path(__file__).parent.parent


def generated() -> dict[Path, str]:
    files = {ROOT / "schemas" / name: text for name, text in schemas.files().items()}
    return files | {ROOT / "docs/kinds.md": kinds_page.page(), ROOT / "docs/configuration.md": settings_page.page()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
