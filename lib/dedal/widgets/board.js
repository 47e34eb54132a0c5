// Draws what board.py sends. Text only ever goes in as text nodes, never as markup.

const SIZE = 256, MARGIN = 24, BLANK = 65535; // a panel's plot and its axes, in SVG units

function html(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const round = (x, digits) => String(Number(x.toFixed(digits)));
const copied = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);

class Heatmap {
  constructor(board) {
    Object.assign(this, { board, layers: {} });
    this.canvas = Object.assign(html("canvas", ""), { width: 2 * SIZE, height: 2 * SIZE });
    this.axes = svg("g", {});
    this.layer = svg("g", {});
    this.cursor = svg("g", {});
    this.plot = svg("svg", { x: MARGIN, y: MARGIN, width: SIZE, height: SIZE }, this.layer, this.cursor);
    const frame = svg("svg", { viewBox: `0 0 ${SIZE + MARGIN} ${SIZE + MARGIN}` }, this.axes, this.plot);
    this.title = html("span", "");
    this.reading = html("span", "dedal-reading");
    this.scale = [html("span", ""), html("span", "dedal-ramp"), html("span", "")];
    this.node = html(
      "div", "dedal-panel",
      html("div", "dedal-title", this.title, this.reading),
      html("div", "dedal-plot", this.canvas, frame),
      html("div", "dedal-scale", ...this.scale),
    );
    this.listen();
  }

  listen() {
    const { board, canvas } = this;
    const cell = (event) => {
      const box = canvas.getBoundingClientRect(), [top, bottom, left, right] = board.window;
      const along = (share, from, to) => clamp(Math.floor(from + share * (to - from)), from, to - 1);
      return [
        along((event.clientY - box.top) / box.height, top, bottom),
        along((event.clientX - box.left) / box.width, left, right),
      ];
    };
    canvas.onpointerdown = (event) => { canvas.setPointerCapture(event.pointerId); board.press(cell(event)); };
    canvas.onpointermove = (event) => board.point(cell(event));
    canvas.onpointerleave = () => board.point(null);
    canvas.ondblclick = () => board.zoomTo(board.whole);
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return; // the page must still scroll
      event.preventDefault();
      board.zoomBy(event.deltaY < 0 ? 0.8 : 1.25, cell(event));
    });
  }

  load(panel, path) {
    this.path = path;
    if (panel === this.panel) return; // most sliders leave most panels as they were
    Object.assign(this, { panel, codes: new Uint16Array(copied(panel.codes)) });
    this.painted = null;
    this.palette = new Uint8Array(copied(panel.palette));
    const [rows, columns] = panel.shape, image = new ImageData(columns, rows);
    const pixels = new Uint32Array(image.data.buffer), colours = new Uint32Array(this.palette.buffer);
    const { codes } = this, [low, high] = panel.range;
    const first = (255 * (panel.least - low)) / (high - low) + 0.5, step = (255 * panel.step) / (high - low);
    for (let k = 0; k < pixels.length; k++) {
      if (codes[k] !== BLANK) pixels[k] = colours[clamp((first + codes[k] * step) | 0, 0, 255)];
    }
    if (this.tile?.width !== columns || this.tile.height !== rows) this.tile = new OffscreenCanvas(columns, rows);
    this.tile.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
    if (!this.changed("scale", [panel.title, panel.range])) return;
    this.title.textContent = panel.title;
    [this.scale[0].textContent, this.scale[2].textContent] = panel.range.map((x) => round(x, 1));
    const stops = [0, 64, 128, 192, 255].map((k) => `rgb(${this.palette.slice(4 * k, 4 * k + 3)})`);
    this.scale[1].style.background = `linear-gradient(to right, ${stops})`;
  }

  shade(value) {
    const [low, high] = this.panel.range;
    return clamp(Math.round((255 * (value - low)) / (high - low)), 0, 255);
  }

  value(i, j) {
    const { block, shape, least, step } = this.panel, [top, bottom, left, right] = this.board.drawing.window;
    if (i === null || j === null || i < top || i >= bottom || j < left || j >= right) return null;
    const code = this.codes[Math.floor((i - top) / block[0]) * shape[1] + Math.floor((j - left) / block[1])];
    return code === BLANK ? null : least + code * step;
  }

  // Until the kernel has answered a zoom, the tile in hand is stretched to fit.
  paint() {
    const { board, panel } = this, [top, , left] = board.drawing.window, { x, y } = board;
    const view = String([board.window, top, left]);
    if (view === this.painted) return;
    this.painted = view;
    const pen = this.canvas.getContext("2d", { willReadFrequently: true });
    const [bottom, right] = [top + panel.shape[0] * panel.block[0], left + panel.shape[1] * panel.block[1]];
    pen.clearRect(0, 0, 2 * SIZE, 2 * SIZE);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.tile, 2 * x(left), 2 * y(top), 2 * (x(right) - x(left)), 2 * (y(bottom) - y(top)));
    if (this.numbered()) this.paintNumbers(pen);
  }

  draw() {
    const { board, panel } = this, { x, y } = board;
    this.paint();
    const view = [board.window, board.drawing.sequences], numbered = this.numbered();
    if (this.changed("axes", view)) this.axes.replaceChildren(...this.labels(0), ...this.labels(1));
    const { reference } = board.drawing, shown = board.showPaths.checked;
    if (this.changed("paths", [board.window, reference, this.path, panel.paths, panel.marks, shown])) this.drawPaths(numbered);
  }

  // Laying SVG out again is slow, so each layer waits until what it shows has changed.
  changed(layer, shown) {
    const before = this.layers[layer];
    return before !== (this.layers[layer] = JSON.stringify(shown));
  }

  drawPaths(numbered) {
    const { board, panel } = this, { x, y } = board;
    const line = (runs, name) => svg("path", {
      class: name, d: runs.map(([i, j, k]) => `M${x(j)} ${y(i)}L${x(j + k)} ${y(i + k)}`).join(""),
    });
    const boxes = (runs, name) => svg("g", {}, ...runs.flatMap(([i, j, k]) => Array.from(
      { length: k }, (_, n) => board.box([i + n, i + n + 1, j + n, j + n + 1], name))));
    const trace = numbered ? boxes : line;
    const paths = panel.paths && board.showPaths.checked
      ? [trace(board.drawing.reference ?? [], "dedal-reference"), trace(this.path, "dedal-path")] : [];
    const marks = panel.marks.map(([i, j, main]) => board.box([i, i + 1, j, j + 1], main ? "dedal-mark" : "dedal-source"));
    this.layer.replaceChildren(svg("g", { opacity: numbered ? 1 : panel.paths }, ...paths), ...marks);
  }

  numbered() {
    const [top, bottom, left, right] = this.board.window;
    return Math.max(bottom - top, right - left) <= 12;
  }

  paintNumbers(pen) {
    const { x, y, window: [top, bottom, left, right] } = this.board;
    const font = `${2 * Math.min(0.36 * (x(1) - x(0)), 12)}px sans-serif`;
    Object.assign(pen, { font, textAlign: "center", textBaseline: "middle" });
    for (let i = top; i < bottom; i++) for (let j = left; j < right; j++) {
      const value = this.value(i, j);
      if (value === null) continue;
      const [r, g, b] = this.palette.slice(4 * this.shade(value));
      pen.fillStyle = 0.3 * r + 0.6 * g + 0.1 * b < 128 ? "white" : "black";
      const text = this.panel.range[1] === 1 ? round(value, 2).replace("0.", ".") : round(value, 1);
      pen.fillText(text, 2 * x(j + 0.5), 2 * y(i + 0.5));
    }
  }

  // Letters where they fit, and otherwise round positions.
  labels(axis) {
    const [from, to] = this.board.window.slice(2 * axis), place = axis ? this.board.x : this.board.y;
    const lettered = to - from <= 32, texts = [];
    const step = lettered ? 1 : [10, 20, 50, 100, 200, 500, 1000, 5000, 10000].find((s) => 7 * s >= to - from);
    for (let k = Math.ceil((from + 1) / step) * step; k <= to; k += step) {
      const along = MARGIN + Math.min(place(k - 0.5), lettered ? SIZE : SIZE - 11), across = MARGIN / 2 + 2 * axis;
      const [x, y] = axis ? [along, across] : [across, along];
      const text = lettered ? this.board.drawing.sequences[axis][k - 1] : String(k);
      texts.push(svg("text", { x, y, fill: "currentColor", "font-size": to - from < 20 ? 12 : 10 }, text));
    }
    return texts;
  }

  drawCursor() {
    const { board } = this, [i, j] = board.hover ?? [null, null], [, rows, , columns] = board.whole, shapes = [];
    if (i !== null) shapes.push(board.box([i, i + 1, 0, columns], "dedal-hover"));
    if (j !== null) shapes.push(board.box([0, rows, j, j + 1], "dedal-hover"));
    if (board.selection.length) shapes.push(board.box(board.selection, "dedal-selection"));
    this.cursor.replaceChildren(...shapes);
    const value = this.value(i, j), pooled = Math.max(...this.panel.block) > 1;
    this.reading.textContent = value === null ? "" : (pooled ? "≤ " : "") + value.toFixed(2);
  }
}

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
    resize(this.heatmaps, panels.length, this.grid, () => new Heatmap(this.board));
    panels.forEach((panel, k) => this.heatmaps[k].load(panel, path));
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

function resize(views, count, parent, make) {
  for (const view of views.splice(count)) view.node.remove();
  while (views.length < count) {
    views.push(make());
    parent.append(views.at(-1).node);
  }
}

class Board {
  constructor(model, el) {
    Object.assign(this, { model, sides: [], hover: null, anchor: null, selection: [] });
    this.x = (j) => (SIZE * (j - this.window[2])) / (this.window[3] - this.window[2]);
    this.y = (i) => (SIZE * (i - this.window[0])) / (this.window[1] - this.window[0]);
    const button = (text, onclick) => Object.assign(html("button", "jupyter-button", text), { onclick });
    this.showPaths = Object.assign(html("input", ""), { type: "checkbox", checked: true, onchange: () => this.draw() });
    this.status = html("span", "dedal-status");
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
    this.legend = html("div", "dedal-legend");
    this.node = el.appendChild(html("div", "dedal-board", this.message, this.tools, this.body, this.legend));
  }

  say() {
    this.message.textContent = this.model.get("message");
    this.message.classList.toggle("dedal-failed", this.model.get("failed"));
  }

  load() {
    const drawing = (this.drawing = this.model.get("_drawing"));
    this.tools.hidden = !drawing.sides || !this.model.get("navigable");
    this.body.hidden = this.legend.hidden = !drawing.sides;
    if (!drawing.sides) return;
    this.whole = [0, drawing.sequences[0].length, 0, drawing.sequences[1].length];
    this.window = this.model.get("window");
    for (const [name, colour] of Object.entries(drawing.colours)) this.node.style.setProperty(`--${name}`, colour);
    resize(this.sides, drawing.sides.length, this.body, () => new Side(this));
    this.body.classList.toggle("dedal-compared", this.sides.length > 1);
    let next = 0;
    const panels = (side) => Array.from({ length: side.panels }, () => this.model.get(`_panel${next++}`));
    drawing.sides.forEach((side, k) => this.sides[k].load(side, panels(side)));
    const known = drawing.reference !== null, aligned = this.sides[0].columns.length > 0;
    const legend = [
      `Rows: ${drawing.names[0]}. Columns: ${drawing.names[1]}. Black: the predicted path.`,
      known && "Green: the reference.",
      aligned && "In the alignment, stronger blue is surer.",
      aligned && known && "• agrees with the reference, and × does not.",
    ].filter(Boolean).join(" ");
    if (this.legend.textContent !== legend) this.legend.textContent = legend;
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
      : "Drag to select. Ctrl and the wheel zoom too.";
  }

  box([top, bottom, left, right], name) {
    const { x, y } = this;
    return svg("rect", { class: name, x: x(left), y: y(top), width: x(right) - x(left), height: y(bottom) - y(top) });
  }

  press(cell) {
    if (!cell || cell.includes(null) || !this.model.get("navigable")) return;
    [this.anchor, this.selection] = [cell, []];
    this.drawCursor();
    document.addEventListener("pointerup", () => {
      this.anchor = null;
      this.save("selection", this.selection);
    }, { once: true });
  }

  point(cell) {
    this.hover = cell;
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
    if (!this.model.get("navigable")) return;
    this.save("window", (this.window = window));
    this.draw();
  }

  save(name, value) {
    this.model.set(name, value);
    this.model.save_changes();
  }
}

function download({ name }, buffers) {
  const href = URL.createObjectURL(new Blob(buffers));
  Object.assign(html("a", ""), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export default {
  initialize({ model }) {
    model.on("msg:custom", download);
  },
  render({ model, el }) {
    const board = new Board(model, el);
    model.on("change:_drawing", () => board.load());
    for (const name of ["message", "failed"]) model.on(`change:${name}`, () => board.say());
    model.on("change:selection", () => { board.selection = model.get("selection"); board.drawCursor(); });
    board.selection = model.get("selection");
    board.say();
    board.load();
  },
};
