// Draws the scene that board.py sends.

import { clamp, html, resize, save, svg } from "./dom.js";
import { Grid } from "./grid.js";
import { along, Heatmap } from "./heatmap.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

class Side {
  constructor(board) {
    this.board = board;
    this.heatmaps = [];
    this.caption = html("div", "dedal-caption");
    this.grid = html("div", "dedal-grid");
    this.strip = html("div", "dedal-strip");
    this.node = html("div", "dedal-side", this.caption, this.grid, this.strip);
    const cell = (event) => this.columns[event.target.closest("[data-k]")?.dataset.k]?.slice(1, 3) ?? null;
    this.strip.onpointerdown = (event) => board.press(cell(event));
    this.strip.onpointermove = (event) => board.point(cell(event));
    this.strip.onpointerleave = () => board.point(null);
  }

  load({ caption, path, columns }, panels) {
    this.caption.replaceChildren(...caption.map((line) => html("div", "", line)));
    resize(this.heatmaps, panels.length, this.grid, () => new (this.board.large ? Grid : Heatmap)(this.board));
    for (const [k, panel] of panels.entries()) this.heatmaps[k].load(panel, JSON.parse(path));
    this.columns = JSON.parse(columns) ?? [];
    const { sure } = this.board.drawing.colours;
    // Kept between drawings: making thousands of nodes again is most of a redraw.
    while (this.strip.children.length > this.columns.length) this.strip.lastChild.remove();
    this.columns.forEach(([letters, , , confidence, agrees], k) => {
      const node = this.strip.children[k] ?? this.strip.appendChild(html("span", ""));
      const text = `${letters[0]}\n${letters[1]}`, strength = 10 * Math.round(15 * confidence);
      if (node.text !== text) node.textContent = text;
      if (node.agrees !== agrees) Object.assign(node.dataset, { k, agrees });
      if (node.strength !== strength) node.style.backgroundColor = sure + strength.toString(16).padStart(2, "0");
      Object.assign(node, { text, agrees, strength });
    });
  }

  drawCursor() {
    const { hover, selection: [top, bottom, left, right] } = this.board;
    for (const heatmap of this.heatmaps) heatmap.drawCursor();
    this.columns.forEach(([, i, j], k) => {
      const { classList } = this.strip.children[k];
      classList.toggle("dedal-under", !!hover && ((i !== null && i === hover[0]) || (j !== null && j === hover[1])));
      classList.toggle("dedal-chosen", (i === null || (i >= top && i < bottom)) && (j === null || (j >= left && j < right)));
    });
  }
}

class Board {
  constructor(model, el) {
    Object.assign(this, { model, sides: [], hover: null, lastCell: null, anchor: null, selection: [] });
    this.large = model.get("large");
    this.x = (j) => along(j, this.window[2], this.window[3]);
    this.y = (i) => along(i, this.window[0], this.window[1]);
    const button = (text, onclick) => Object.assign(html("button", "jupyter-button", text), { onclick });
    this.showPaths = Object.assign(html("input", ""), { type: "checkbox", checked: model.get("paths") });
    this.showPaths.onchange = () => save(model, "paths", this.showPaths.checked);
    this.status = Object.assign(html("span", "dedal-status"), { ariaLive: "polite" });
    this.tools = html(
      "div", "dedal-tools",
      button("Zoom in", () => this.zoomIn()),
      button("Zoom out", () => this.zoomBy(2)),
      button("Whole pair", () => this.zoomTo(this.whole)),
      html("label", "", this.showPaths, " Paths"),
      this.status,
    );
    this.message = html("div", "dedal-message");
    this.message.role = "status";
    this.body = html("div", "dedal-sides");
    if (!this.large) Object.assign(this.body, { tabIndex: 0, onkeydown: (event) => this.key(event) });
    this.legend = html("div", "dedal-legend");
    this.node = el.appendChild(html("div", "dedal-board", this.message, this.tools, this.body, this.legend));
    this.node.classList.toggle("dedal-large", this.large);
  }

  say() {
    this.message.textContent = this.model.get("message");
    this.message.classList.toggle("dedal-failed", this.model.get("failed"));
  }

  load() {
    const drawing = this.model.get("_drawing");
    this.drawing = drawing;
    this.tools.hidden = !drawing.sides || this.large;
    this.body.hidden = this.legend.hidden = !drawing.sides;
    if (!drawing.sides) return;
    if (String(drawing.sequences) !== this.pair) Object.assign(this, { pair: String(drawing.sequences), hover: null, lastCell: null });
    this.whole = [0, drawing.sequences[0].length, 0, drawing.sequences[1].length];
    this.window = this.model.get("window");
    this.ticks = JSON.parse(drawing.ticks);
    for (const [name, colour] of Object.entries(drawing.colours)) this.node.style.setProperty(`--${name}`, colour);
    resize(this.sides, drawing.sides.length, this.body, () => new Side(this));
    this.body.classList.toggle("dedal-compared", this.sides.length > 1);
    let next = 0;
    const panels = (side) => Array.from({ length: side.panels }, () => this.model.get(`_panel${next++}`));
    for (const [k, side] of drawing.sides.entries()) this.sides[k].load(side, panels(side));
    if (this.legend.textContent !== drawing.legend) this.legend.textContent = drawing.legend;
    this.draw();
    this.node.dataset.drawings = Number(this.node.dataset.drawings ?? 0) + 1;
  }

  draw() {
    for (const side of this.sides) for (const heatmap of side.heatmaps) heatmap.draw();
    this.drawCursor();
  }

  drawCursor() {
    if (!this.drawing.sides) return;
    for (const side of this.sides) side.drawCursor();
    const { sequences } = this.drawing, [top, bottom, left, right] = this.selection;
    const residue = (k, axis) => (k === null ? "a gap" : `${sequences[axis][k]}${k + 1}`);
    this.status.textContent = this.hover ? this.hover.map(residue).join(" with ")
      : this.selection.length ? `Selected: ${top + 1}–${bottom} with ${left + 1}–${right}`
      : "Drag to select. The arrow keys read cells, and + and − zoom.";
  }

  box([top, bottom, left, right], name) {
    const { x, y } = this;
    return svg("rect", { class: name, x: x(left), y: y(top), width: x(right) - x(left), height: y(bottom) - y(top) });
  }

  press(cell) {
    if (!cell || cell.includes(null)) return;
    [this.anchor, this.selection] = [cell, []];
    this.drawCursor();
    document.addEventListener("pointerup", () => {
      this.anchor = null;
      save(this.model, "selection", this.selection);
    }, { once: true });
  }

  point(cell) {
    this.hover = cell;
    if (cell && !cell.includes(null)) this.lastCell = cell; // the keys go on from there
    if (this.anchor && cell && !cell.includes(null) && String(cell) !== String(this.anchor)) {
      const span = (axis) => [Math.min(cell[axis], this.anchor[axis]), Math.max(cell[axis], this.anchor[axis]) + 1];
      this.selection = [...span(0), ...span(1)];
    }
    this.drawCursor();
  }

  zoomIn() {
    const { selection, window } = this, area = (box) => (box[1] - box[0]) * (box[3] - box[2]);
    if (selection.length && area(selection) < area(window)) this.zoomTo(selection);
    else this.zoomBy(0.5);
  }

  zoomBy(factor, centre) {
    this.zoomTo([0, 1].flatMap((axis) => {
      const [from, to] = this.window.slice(2 * axis), length = this.whole[2 * axis + 1];
      const size = Math.min(Math.max(Math.round(factor * (to - from)), 6), length);
      const fixed = centre ? centre[axis] + 0.5 : (from + to) / 2;
      const start = clamp(Math.round(fixed - ((fixed - from) * size) / (to - from)), 0, length - size);
      return [start, start + size];
    }));
  }

  zoomTo(window) {
    this.window = window;
    save(this.model, "window", window);
    this.draw();
  }

  // The arrows move the pointer, by ten cells with Shift, and the window follows it.
  key(event) {
    const zoom = { "+": 0.5, "=": 0.5, "-": 2 }[event.key], arrow = ARROWS[event.key];
    if ((!zoom && !arrow) || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const from = this.lastCell;
    if (zoom) return this.zoomBy(zoom, from);
    const stride = event.shiftKey ? 10 : 1;
    const cell = from?.map((k, axis) => clamp(k + stride * arrow[axis], 0, this.whole[2 * axis + 1] - 1));
    this.point(cell ?? [this.window[0], this.window[2]]);
    const window = this.hover.flatMap((k, axis) => {
      const [start, stop] = this.window.slice(2 * axis), shift = Math.min(k - start, 0) + Math.max(k + 1 - stop, 0);
      return [start + shift, stop + shift];
    });
    if (String(window) !== String(this.window)) this.zoomTo(window);
  }
}

function download({ name }, buffers) {
  const href = URL.createObjectURL(new Blob(buffers));
  Object.assign(html("a", ""), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// JupyterLab would take the arrow keys for moving between cells.
function keepKeys(event) {
  event.target.closest(".dedal-view")?.setAttribute("data-lm-suppress-shortcuts", "true");
}

export default {
  initialize({ model }) {
    model.on("msg:custom", download);
    document.addEventListener("focusin", keepKeys);
    return () => document.removeEventListener("focusin", keepKeys);
  },
  render({ model, el }) {
    const board = new Board(model, el);
    model.on("change:_drawing", () => board.load());
    for (const name of ["message", "failed"]) model.on(`change:${name}`, () => board.say());
    model.on("change:paths", () => { board.showPaths.checked = model.get("paths"); board.draw(); });
    model.on("change:selection", () => { board.selection = model.get("selection"); board.drawCursor(); });
    board.selection = model.get("selection");
    board.say();
    board.load();
  },
};
