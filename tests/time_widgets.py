"""Times a slider in JupyterLab, from its move to the painted frame: python tests/time_widgets.py"""

import tempfile
from pathlib import Path

import numpy as np

import lab
from dedal.data import pfam

MOVES = """async ([slider, board]) => {
  const times = [], handle = slider.querySelector(".noUi-target").noUiSlider;
  for (let k = 0; k < 23; k++) {
    const watched = { attributeFilter: ["data-drawings"] };
    const drawn = new Promise((done) => new MutationObserver(done).observe(board, watched));
    const began = performance.now();
    handle.set(0.5 + 0.1 * k);
    await drawn;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - began);
    await new Promise((done) => setTimeout(done, 100));
  }
  return times.slice(3);
}"""

if __name__ == "__main__":
    residues, rng, cases = "".join(pfam.proteins("sample").values()), np.random.default_rng(0), {}
    for size in 300, 2000:
        x = residues[:size]
        y = "".join(np.where(rng.random(size) < 0.4, list(x), list(residues[-size:])))
        for model in "base", "BLOSUM62":
            cases[f"{model}, {size} x {size}", "Temperature"] = f"Explorer({x!r}, {y!r}, model={model!r})"
    cases["playground", "Softness τ"] = "Playground()"
    cells = [f"from dedal.widgets import *\n{cell}" for cell in cases.values()]
    with tempfile.TemporaryDirectory() as folder, lab.notebook(Path(folder), cells) as page:
        lab.view(page, len(cells) - 1)
        print("view\tmedian ms\tslowest ms")
        for k, (name, label) in enumerate(cases):
            view = lab.view(page, k)
            view.scroll_into_view_if_needed()
            parts = lab.control(view, "slider", label), view.locator(".dedal-board")
            times = page.evaluate(MOVES, [part.element_handle() for part in parts])
            print(f"{name}\t{np.median(times):.0f}\t{max(times):.0f}")
