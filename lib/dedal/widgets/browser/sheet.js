// Draws what sheet.py sends, on one canvas that stays in view while an empty space scrolls behind it.

import { clamp, copied, html, save } from "./dom.js";

const ROW = 16, COLUMN = 11, TREE = 110, NAMES = 170, LEFT = TREE + NAMES, IN_VIEW = 20; // pixels, and rows

class Sheet {
  constructor(model, el) {
    Object.assign(this, { model, cursor: -1 }, JSON.parse(model.get("_fixed")));
    [this.letters, this.percents] = ["_letters", "_percents"].map((name) => new Uint8Array(copied(model.get(name))));
    this.width = this.letters.length / this.names.length;
    this.canvas = Object.assign(html("canvas", ""), {
      onclick: (event) => this.choose(this.under(event)[0]), onmousemove: (event) => this.tell(...this.under(event)),
    });
    const space = html("div", "", this.canvas);
    Object.assign(space.style, { width: `${LEFT + this.width * COLUMN}px`, height: `${(this.names.length + 1) * ROW}px` });
    this.scroller = Object.assign(html("div", "dedal-cells", space), {
      tabIndex: 0, onscroll: () => this.draw(), onkeydown: (event) => this.key(event),
    });
    this.scroller.style.maxHeight = `${(IN_VIEW + 2) * ROW}px`;
    [this.legend, this.reading] = [html("div", "dedal-legend"), html("div", "dedal-pointed")];
    el.append(html("div", "dedal-sheet", this.scroller, this.reading, this.legend));
  }

  under({ offsetX: x, offsetY: y }) {
    const { scrollTop, scrollLeft } = this.scroller;
    return [y < ROW ? -1 : Math.floor((y + scrollTop) / ROW) - 1, x < LEFT ? -1 : Math.floor((x + scrollLeft - LEFT) / COLUMN)];
  }

  tell(line, column) {
    const parts = line in this.names ? [this.names[line]] : [], start = line * this.width;
    if (parts.length && column >= 0 && column < this.width) {
      const [code, percent] = [this.letters[start + column], this.percents[start + column]];
      const number = this.letters.subarray(start, start + column + 1).filter((each) => each >= 65).length;
      parts.push(`column ${column + 1}`);
      if (code >= 65) parts.push(String.fromCharCode(code) + number);
      if (percent !== this.unknown) parts.push(`confidence ${(percent / 100).toFixed(2)}`);
    }
    this.reading.textContent = parts.join(", ");
  }

  choose(line) {
    if (!(line in this.names)) return;
    const [row, chosen] = [this.order[line], this.model.get("value")];
    this.cursor = line;
    save(this.model, "value", chosen.includes(row) ? chosen.filter((k) => k !== row) : [...chosen.slice(-1), row]);
  }

  key(event) {
    const by = { ArrowUp: -1, ArrowDown: 1, Enter: 0 }[event.key];
    if (by === undefined) return;
    event.preventDefault();
    event.stopPropagation();
    this.cursor = clamp(this.cursor + by, 0, this.names.length - 1);
    if (!by) this.choose(this.cursor);
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, (this.cursor + 1 - IN_VIEW) * ROW, this.cursor * ROW);
    this.tell(this.cursor, -1);
    this.draw();
  }

  draw() {
    const { clientWidth, clientHeight: height, scrollTop: top, scrollLeft: left } = this.scroller;
    const width = Math.min(clientWidth, LEFT + this.width * COLUMN), pen = this.canvas.getContext("2d");
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(this.canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px monospace", textBaseline: "middle", textAlign: "center" });
    const inView = (start, size, step, count) => Array.from({ length: size / step + 2 }, (_, k) => Math.floor(start / step) + k).filter((k) => k < count);
    const [lines, columns] = [inView(top, height, ROW, this.names.length), inView(left, width - LEFT, COLUMN, this.width)];
    const [x, y] = [(column) => LEFT + (column + 0.5) * COLUMN - left, (line) => (line + 1.5) * ROW - top];
    this.drawCells(pen, lines, columns, x, y);
    pen.clearRect(0, 0, LEFT, height);
    this.drawMargin(pen, lines, y, width);
    pen.clearRect(0, 0, width, ROW);
    for (const column of columns) if (column % 10 === 9 && x(column) > LEFT) pen.fillText(column + 1, x(column), ROW / 2);
    this.legend.textContent = this.legends[this.model.get("colours")];
  }

  drawCells(pen, lines, columns, x, y) {
    const colours = this.model.get("colours"), palette = this.palettes[colours];
    const keys = colours === "residue" ? this.letters : this.percents;
    for (const line of lines) {
      for (const column of columns) {
        pen.fillStyle = palette[keys[line * this.width + column]];
        pen.fillRect(x(column) - COLUMN / 2, y(line) - ROW / 2, COLUMN, ROW);
      }
    }
    pen.fillStyle = "black";
    for (const line of lines) {
      for (const column of columns) pen.fillText(String.fromCharCode(this.letters[line * this.width + column]), x(column), y(line));
    }
  }

  drawMargin(pen, lines, y, width) {
    const x = (height) => 4 + (1 - height) * (TREE - 8);
    pen.beginPath();
    for (const [top, a, first, b, last] of this.forks) {
      if (last < lines[0] - 1 || first > lines.at(-1) + 1) continue;
      pen.moveTo(x(a), y(first));
      for (const [height, line] of [[top, first], [top, last], [b, last]]) pen.lineTo(x(height), y(line));
    }
    pen.stroke();
    pen.textAlign = "left";
    for (const line of lines) {
      const letters = [...this.names[line]], chosen = this.model.get("value").includes(this.order[line]);
      pen.fillText(letters.length > 23 ? `${letters.slice(0, 22).join("")}…` : this.names[line], TREE, y(line), NAMES - 4);
      pen.setLineDash(chosen ? [] : [2, 2]);
      if (chosen || line === this.cursor) pen.strokeRect(TREE - 1.5, y(line) - ROW / 2 + 0.5, width - TREE + 1, ROW - 1);
    }
    pen.textAlign = "center";
  }
}

export default {
  render({ model, el }) {
    const sheet = new Sheet(model, el), resizing = new ResizeObserver(() => sheet.draw());
    for (const name of ["value", "colours"]) model.on(`change:${name}`, () => sheet.draw());
    resizing.observe(sheet.scroller);
    return () => resizing.disconnect();
  },
};
