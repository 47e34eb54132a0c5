// One zoomable panel.

import { clamp, html, svg } from "./dom.js";
import { Tile } from "./tile.js";

const SIZE = 256, MARGIN = 32; // the plot and its axes, in SVG units
const round = (x) => String(Number(x.toFixed(1)));

export const along = (k, from, to) => (SIZE * (k - from)) / (to - from);

export class Heatmap {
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
      const between = (share, from, to) => clamp(Math.floor(from + share * (to - from)), from, to - 1);
      return [
        between((event.clientY - box.top) / box.height, top, bottom),
        between((event.clientX - box.left) / box.width, left, right),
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
    Object.assign(this, { panel, tile: new Tile(panel), painted: null });
    const [rows, columns] = panel.shape;
    if (this.bitmap?.width !== columns || this.bitmap.height !== rows) this.bitmap = new OffscreenCanvas(columns, rows);
    this.bitmap.getContext("2d", { willReadFrequently: true }).putImageData(this.tile.image(), 0, 0);
    if (!this.changed("scale", [panel.title, panel.range])) return;
    this.title.textContent = panel.title;
    [this.scale[0].textContent, this.scale[2].textContent] = panel.range.map(round);
    const stops = [0, 64, 128, 192, 255].map((shade) => `rgb(${this.tile.rgb(shade)})`);
    this.scale[1].style.background = `linear-gradient(to right, ${stops})`;
  }

  value(i, j) {
    const { block } = this.panel, [top, bottom, left, right] = this.board.drawing.window;
    if (i === null || j === null || i < top || i >= bottom || j < left || j >= right) return null;
    return this.tile.value(Math.floor((i - top) / block[0]), Math.floor((j - left) / block[1]));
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
    pen.drawImage(this.bitmap, 2 * x(left), 2 * y(top), 2 * (x(right) - x(left)), 2 * (y(bottom) - y(top)));
    if (this.tile.digits.length) this.paintNumbers(pen);
  }

  draw() {
    const { board, panel } = this;
    this.paint();
    const view = [board.window, board.drawing.ticks], numbered = this.tile.digits.length > 0;
    if (this.changed("axes", view)) this.axes.replaceChildren(...this.labels(0), ...this.labels(1));
    const { reference } = board.drawing, shown = board.model.get("paths");
    if (this.changed("paths", [board.window, reference, this.path, panel.paths, numbered, shown])) this.drawPaths(numbered);
  }

  // Laying SVG out again is slow, so each layer waits until what it shows has changed.
  changed(layer, shown) {
    const before = this.layers[layer];
    this.layers[layer] = JSON.stringify(shown);
    return before !== this.layers[layer];
  }

  drawPaths(numbered) {
    const { board, panel } = this, { x, y } = board;
    const line = (runs, name) => svg("path", {
      class: name, d: runs.map(([i, j, k]) => `M${x(j)} ${y(i)}L${x(j + k)} ${y(i + k)}`).join(""),
    });
    const boxes = (runs, name) => svg("g", {}, ...runs.flatMap(([i, j, length]) => Array.from(
      { length }, (_, k) => board.box([i + k, i + k + 1, j + k, j + k + 1], name),
    )));
    const shape = numbered ? boxes : line; // a line would cross the numbers out
    const paths = [shape(board.drawing.reference ?? [], "dedal-reference"), shape(this.path, "dedal-path")];
    this.layer.replaceChildren(svg("g", { opacity: numbered ? 1 : panel.paths }, ...(board.model.get("paths") ? paths : [])));
  }

  paintNumbers(pen) {
    const { x, y, drawing: { window: [top, , left] } } = this.board;
    const font = `${2 * Math.min(0.42 * (x(1) - x(0)), 14)}px sans-serif`;
    Object.assign(pen, { font, textAlign: "center", textBaseline: "middle" });
    for (const [i, row] of this.tile.digits.entries()) for (const [j, text] of row.entries()) {
      pen.fillStyle = this.tile.colours(i, j)[1];
      pen.fillText(text, 2 * x(left + j + 0.5), 2 * y(top + i + 0.5), 2 * (x(1) - x(0)));
    }
  }

  // Letters lie beside the plot, and numbers outside them.
  labels(axis) {
    const [from, to] = this.board.window.slice(2 * axis);
    return this.board.ticks[axis].filter(([k]) => k > from && k <= to).flatMap(([k, letter, number]) => {
      const place = MARGIN + Math.min(along(k - 0.5, from, to), letter ? SIZE : SIZE - 11);
      const lines = [[letter, MARGIN - 6, to - from < 20 ? 12 : 10], [number, axis ? (letter ? 14 : 24) : (letter ? 10 : 18), 10]];
      return lines.filter(([text]) => text).map(([text, across, size]) => {
        const [x, y] = axis ? [place, across] : [across, place];
        return svg("text", { x, y, fill: "currentColor", "font-size": size }, text);
      });
    });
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
