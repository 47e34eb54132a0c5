// A panel's values, as board.py packed them.

import { clamp, copied } from "./dom.js";

const BLANK = 65535;

export class Tile {
  constructor(panel) {
    this.panel = panel;
    this.codes = new Uint16Array(copied(panel.codes));
    this.palette = new Uint8Array(copied(panel.palette));
    this.digits = JSON.parse(panel.digits);
    const [low, high] = panel.range;
    this.first = (255 * (panel.least - low)) / (high - low) + 0.5;
    this.step = (255 * panel.step) / (high - low);
  }

  shade(code) {
    return clamp((this.first + code * this.step) | 0, 0, 255);
  }

  value(row, column) {
    const code = this.codes[row * this.panel.shape[1] + column];
    return code === BLANK ? null : this.panel.least + code * this.panel.step;
  }

  rgb(shade) {
    return this.palette.slice(4 * shade, 4 * shade + 3);
  }

  // A cell's colour, and the ink that can be read on it.
  colours(row, column) {
    const [r, g, b] = this.rgb(this.shade(this.codes[row * this.panel.shape[1] + column]));
    return [`rgb(${r},${g},${b})`, 0.3 * r + 0.6 * g + 0.1 * b < 128 ? "white" : "black"];
  }

  image() {
    const [rows, columns] = this.panel.shape, image = new ImageData(columns, rows), { codes } = this;
    const pixels = new Uint32Array(image.data.buffer), colours = new Uint32Array(this.palette.buffer);
    for (let k = 0; k < pixels.length; k++) if (codes[k] !== BLANK) pixels[k] = colours[this.shade(codes[k])];
    return image;
  }
}
