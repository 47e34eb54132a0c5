// A toy pair's panel as a table, with digits that can be read from the back of a room.

import { html } from "./dom.js";
import { Tile } from "./tile.js";

export class Grid {
  constructor(board) {
    this.board = board;
    this.node = html("table", "dedal-panel dedal-digits");
  }

  load(panel, path) {
    const { ticks, drawing } = this.board, tile = new Tile(panel);
    const heading = ([, letter, number]) => html("th", "", letter, html("small", "", number));
    const cells = tile.digits.map((row, i) => row.map((text, j) => {
      const cell = html("td", "", text);
      if (text) [cell.style.background, cell.style.color] = tile.colours(i, j);
      return cell;
    }));
    for (const [runs, name] of panel.paths ? [[drawing.reference ?? [], "dedal-known"], [path, "dedal-found"]] : []) {
      for (const [i, j, length] of runs) for (let k = 0; k < length; k++) cells[i + k][j + k].classList.add(name);
    }
    for (const [i, j, main] of panel.marks) cells[i][j].classList.add(main ? "dedal-in-hand" : "dedal-read");
    this.node.style.setProperty("--rows", cells.length);
    this.node.style.setProperty("--columns", cells[0].length);
    this.node.replaceChildren(
      html("caption", "", panel.title),
      html("tr", "", html("th", ""), ...ticks[1].map(heading)),
      ...cells.map((row, i) => html("tr", "", heading(ticks[0][i]), ...row)),
    );
  }

  draw() {}

  drawCursor() {}
}
