"""The formats of a multiple alignment."""

from collections import Counter
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from dedal.bio.display import LABEL_WIDTH, LEGEND, WIDTH, printable
from dedal.errors import DedalError

if TYPE_CHECKING:
    from dedal.multiple.alignment import MultipleAlignment

Format = Literal["fasta", "a3m", "clustal", "stockholm"]
MOST_SHOWN = 40  # rows


def written(alignment: MultipleAlignment, kind: Format) -> str:
    if kind not in get_args(Format):
        raise DedalError(f"format must be one of {', '.join(get_args(Format))}, not {kind!r}")
    if kind in ("fasta", "a3m"):
        rows = alignment.rows if kind == "fasta" else [row.replace(".", "") for row in cased(alignment)]
        return "".join(f">{printable(name)}\n{row}\n" for name, row in zip(alignment.ids, rows, strict=True))
    labels = names(alignment.ids)
    if kind == "clustal":
        return f"CLUSTAL W (1.83) multiple sequence alignment\n\n\n{_blocks(labels, alignment.rows)}\n"
    lines = []
    for name, row, sure in zip(labels, cased(alignment), alignment.confidence, strict=True):
        lines += [(name, row), *([] if np.isnan(sure).all() else [(f"#=GR {name} PP", _marks(sure))])]
    lines += [
        ("#=GC PP_cons", _marks(np.where(alignment.matched, alignment.column_confidence, np.nan))),
        ("#=GC RF", "".join(np.where(alignment.matched, "x", "."))),
    ]
    width = max(len(label) for label, _ in lines)
    return "".join(["# STOCKHOLM 1.0\n\n", *(f"{label:<{width}} {text}\n" for label, text in lines), "//\n"])


def shown(alignment: MultipleAlignment) -> str:
    count, width = alignment.letters.shape
    lines = [f"{count:,} sequences in {width:,} columns, model {alignment.model}"]
    lines += [f"The first {MOST_SHOWN} are shown."] if count > MOST_SHOWN else []
    if alignment.strangers:
        lines.append(f"These seem unrelated to the rest: {', '.join(map(printable, alignment.strangers))}")
    labels = [printable(name)[:LABEL_WIDTH] for name in alignment.ids[:MOST_SHOWN]]
    rows = [
        *cased(alignment)[:MOST_SHOWN],
        _marks(np.where(alignment.matched, alignment.column_confidence, np.nan)),
    ]
    return "\n".join([*lines, "", _blocks([*labels, "confidence"], rows), LEGEND])


def names(ids: list[str]) -> list[str]:
    """For formats that know a row by its name: one word, no comment, and unlike any other."""
    words = ["_".join(printable(name).split()) or "_" for name in ids]
    words = [f"_{word}" if word.startswith(("#", "//")) else word for word in words]
    taken, seen, found = set(words), Counter[str](), []
    for word in words:
        name, seen[word] = word, seen[word] + 1
        if seen[word] > 1:
            while (name := f"{word}_{seen[word]}") in taken:
                seen[word] += 1
        taken.add(name)
        found.append(name)
    return found


def cased(alignment: MultipleAlignment) -> list[str]:
    """With insertions in lower case, padded with dots."""
    inserted = np.where(alignment.letters == ord("-"), ord("."), alignment.letters | 0x20).astype(np.uint8)
    return [row.tobytes().decode() for row in np.where(alignment.matched, alignment.letters, inserted)]


def _marks(confidence: np.ndarray) -> str:
    """As HMMER writes them: to the nearest tenth."""
    tenths = np.where(np.isnan(confidence), 11, np.floor(10 * confidence + 0.5)).astype(int)
    return np.frombuffer(b"0123456789*.", np.uint8)[tenths].tobytes().decode()


def _blocks(labels: list[str], rows: list[str]) -> str:
    width = max(map(len, labels)) + 4
    return "\n".join(
        "".join(f"{label:<{width}}{row[k : k + WIDTH]}\n" for label, row in zip(labels, rows, strict=True))
        for k in range(0, len(rows[0]), WIDTH)
    )
