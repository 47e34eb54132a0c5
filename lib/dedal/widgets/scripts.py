"""The browser's side of the widgets."""

import re
from pathlib import Path

_HERE = Path(__file__).parent / "browser"
_IMPORT = re.compile(r'(?m)^import .* from "\./(.*)";$')
STYLE = "".join(path.read_text("utf-8") for path in sorted(_HERE.glob("*.css")))


def script(name: str) -> str:
    """With the files that it imports put before it, since anywidget takes one text."""
    return "".join(_IMPORT.sub("", (_HERE / file).read_text("utf-8")) for file in dict.fromkeys(_needs(name)))


def _needs(name: str) -> list[str]:
    imported = _IMPORT.findall((_HERE / name).read_text("utf-8"))
    return [*(file for each in imported for file in _needs(each)), name]
