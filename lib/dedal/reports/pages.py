"""An executed notebook as a page that needs no network."""

import re
from pathlib import Path

import nbformat
from jinja2 import DictLoader, pass_context
from jinja2.runtime import Context
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from dedal.errors import DedalError, first_line
from dedal.runtime.files import write_text

_WIDGET = "application/vnd.jupyter.widget-view+json"
# Without the scripts that nbconvert would fetch.
_TEMPLATE = """{% extends "lab/index.html.j2" %}
{% block html_head_js %}{% endblock %}{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}{% block jupyter_widgets %}{% endblock %}"""


def formula(latex: str, display: str) -> str:
    """As MathML, which browsers draw themselves."""
    mathml = convert(latex.replace("{aligned}", "{align*}"), display=display)
    return mathml.replace('columnalign="left"', 'style="text-align:left"')  # Chromium ignores the first


class _Renderer(IPythonRenderer):
    def block_math(self, body: str) -> str:
        return formula(body, "block")

    def inline_math(self, body: str) -> str:
        return formula(body, "inline")


class _Exporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Context, source: str) -> str:
        renderer = _Renderer(escape=False, attachments=context.get("cell", {}).get("attachments", {}))
        return MarkdownWithMath(renderer=renderer).render(source)


def still(path: Path) -> NotebookNode:
    """The notebook with pictures for its widgets, and no progress bars."""
    try:
        notebook = nbformat.read(path, 4)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise DedalError(f"{path}: not a notebook ({first_line(error)})") from error
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            for output in cell.outputs:
                output.get("data", {}).pop(_WIDGET, None)
                if output.get("name") == "stderr":
                    output.text = re.sub(r"\r.*\n?|^\n|\x1b\[A", "", output.text)
            cell.outputs = [output for output in cell.outputs if not _is_blank(output)]
    return notebook


def _is_blank(output: NotebookNode) -> bool:
    data = output.get("data", {})
    page = data.get("text/html")
    return "" in (output.get("text"), page) or data == {"text/plain": ""} or "dedal-still" in (page or "")


def write_html(path: Path) -> Path:
    """Beside the notebook."""
    exporter = _Exporter(extra_loaders=[DictLoader({"offline": _TEMPLATE})], template_file="offline")
    page, _ = exporter.from_notebook_node(still(path), {"metadata": {"name": path.stem}})
    write_text(path.with_suffix(".html"), page)
    return path.with_suffix(".html")
