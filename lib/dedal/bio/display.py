"""An alignment for people to read, in a terminal or a notebook."""

import math
import re
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from dedal.bio.alignment import Alignment

WIDTH = 60
LABEL_WIDTH = 20
LEGEND = "Confidence: 0-9 in tenths, * for 0.95 or more. Lower case is not aligned."


def column_confidence(alignment: Alignment) -> np.ndarray:
    """NaN at gaps."""
    paired = np.frombuffer(alignment.columns.encode(), "S1") == b"M"
    confidence = np.full(len(paired), np.nan)
    confidence[paired] = alignment.confidence
    return confidence


def laid_out(alignment: Alignment) -> tuple[tuple[str, str], np.ndarray]:
    """The two rows as they are shown, and each column's confidence, or NaN.

    Where both proteins have residues left over, those stand side by side in lower case, padded with dots.
    As a gap in each, they would read as two indels.
    """
    (query, target), confidence = alignment.rows, column_confidence(alignment)
    for stretch in reversed(list(re.finditer("I+D+", alignment.columns))):
        (start, stop), width = stretch.span(), max(map(stretch[0].count, "ID"))
        query, target = (
            row[:start] + row[start:stop].strip("-").lower().ljust(width, ".") + row[stop:]
            for row in (query, target)
        )
        confidence = np.delete(confidence, slice(start + width, stop))
    return (query, target), confidence


def printable(name: str) -> str:
    """Without control characters, which a terminal would obey and a table would split on."""
    return "".join(character if character.isprintable() else "?" for character in name)


def text(alignment: Alignment) -> str:
    lines = heading(alignment)
    for block in _blocks(alignment):
        lines += ["", *((before + body + after).rstrip() for before, body, after in block[0])]
    return "\n".join(lines)


def html(alignment: Alignment) -> str:
    """The same text, with residues shaded by confidence in a way that suits light and dark themes."""
    title, *lines = map(escape, heading(alignment))
    for rows, confidence in _blocks(alignment):
        lines.append("")
        for k, (before, body, after) in enumerate(rows):
            shaded = "".join(map(_shade, body, confidence, strict=False)) if k in (0, 2) else body
            lines.append(escape(before) + shaded + after)
    if len(alignment.pairs):
        lines += ["", f"{LEGEND} Stronger blue is surer."]
    body = "\n".join([f"<b>{title}</b>", *lines])
    font = "Menlo,Consolas,DejaVu Sans Mono,monospace"  # outside JupyterLab, its own font is not set
    style = f"font-family:{font};line-height:1.3;white-space:pre;overflow-x:auto"
    return f'<pre class="tex2jax_ignore mathjax_ignore" style="{style}">{body}</pre>'


def _shade(letter: str, confidence: float) -> str:
    if math.isnan(confidence):
        return letter
    colour = f"rgba(0,114,178,{0.5 * confidence:.2f})"
    return f'<span style="background:{colour}" title="{confidence:.2f}">{letter}</span>'


def heading(alignment: Alignment) -> list[str]:
    query, target = (f"{printable(r.id)} ({len(r.sequence)} aa)" for r in (alignment.query, alignment.target))
    facts = [f"score {alignment.score:.1f}"]
    if not math.isnan(alignment.probability):
        facts.insert(0, f"homology probability {alignment.probability:.3f}")
    if not math.isnan(alignment.bits):
        facts.insert(1, f"E-value {alignment.evalue:.2g}")
    if len(alignment.pairs):
        facts += [f"identity {alignment.identity:.1%}", f"{len(alignment.pairs)} pairs"]
    else:
        facts.append("no alignment")
    return [f"{query} against {target}", ", ".join([*facts, f"model {alignment.model}"])]


def _blocks(alignment: Alignment) -> Iterator[tuple[list[tuple[str, str, str]], np.ndarray]]:
    """Four rows, each as its left margin, its columns and its right margin; and those columns' confidence."""
    rows, confidence = laid_out(alignment)
    labels = [printable(record.id)[:LABEL_WIDTH] for record in (alignment.query, alignment.target)]
    positions = [part.start for part in alignment.span]
    digits = len(str(max(part.stop for part in alignment.span)))
    width = max(*map(len, labels), len("confidence") - digits - 1)
    for start in range(0, len(confidence), WIDTH):
        window = slice(start, start + WIDTH)
        sides = []
        for k, row in enumerate(rows):
            count = sum(map(str.isalpha, row[window]))
            first, positions[k] = positions[k] + (count > 0), positions[k] + count
            sides.append((f"{labels[k]:<{width}} {first:>{digits}} ", row[window], f" {positions[k]}"))
        same = "".join(
            "|" if a == b and a.isupper() else " " for a, b in zip(sides[0][1], sides[1][1], strict=True)
        )
        marks = "".join(
            " " if math.isnan(c) else "*" if c >= 0.95 else str(int(c * 10)) for c in confidence[window]
        )
        margin = width + digits + 2
        yield (
            [sides[0], (" " * margin, same, ""), sides[1], ("confidence".ljust(margin), marks, "")],
            confidence[window],
        )
