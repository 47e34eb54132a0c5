"""The manual and the executed notebooks as a static site; and the Sphinx extension for its formulas."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

from dedal.errors import DedalError
from dedal.reports.pages import formula

SOURCES = ("README.md", "CHANGELOG.md", "LICENSE", "NOTICE", "docs", "outputs/reference")
SETTINGS = {
    "project": "dedal-workbook",
    "extensions": ["myst_nb", __name__],
    "html_theme": "furo",
    "html_title": "dedal-workbook",
    "html_math_renderer": "mathml",
    "html_show_copyright": False,
    "myst_enable_extensions": ["dollarmath"],
    "myst_heading_anchors": 4,
    "nb_execution_mode": "off",
}


def build(root: Path, site: Path) -> Path:
    """Gives its first page."""
    with TemporaryDirectory() as scratch:
        source = Path(scratch) / "source"
        (source / "outputs").mkdir(parents=True)
        for name in SOURCES:
            (root / name).copy(source / name)
        (source / "index.md").write_text(_first_page(source), "utf-8")
        (source / "README.md").unlink()
        built = Path(scratch) / "html"  # myst-nb leaves its own files beside this
        app = Sphinx(source, None, built, Path(scratch) / "trees", "html", SETTINGS, status=None)
        app.build()
        shutil.copytree(built, site, dirs_exist_ok=True)
        if app._warncount:
            raise DedalError(f"{site}: it was built, but with the warnings above")
    return site / "index.html"


def _first_page(source: Path) -> str:
    """The README, and a menu with the manual's pages in the order of its table."""
    readme = (source / "README.md").read_text("utf-8")
    manual = re.findall(r"(?m)^\| \[.*?\]\((docs/.*?\.md)\)", readme)
    manual = [entry for page in manual for entry in (page, *(["docs/models/*"] if "models/" in page else []))]
    menus = {
        "Workbook": ["outputs/reference/notebooks/*"],
        "Manual": [*manual, "outputs/reference/README.md", "CHANGELOG.md"],
    }
    return readme + "".join(
        f"\n```{{toctree}}\n:hidden:\n:glob:\n:caption: {caption}\n\n" + "\n".join(pages) + "\n```\n"
        for caption, pages in menus.items()
    )


def _visit(translator: HTML5Translator, node: nodes.math | nodes.math_block) -> None:
    translator.body.append(formula(node.astext(), "inline" if isinstance(node, nodes.math) else "block"))
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_visit, None), (_visit, None))
