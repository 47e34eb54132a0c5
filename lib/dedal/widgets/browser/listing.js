// Draws what listing.py sends. Only the rows in view exist, so that 10,000 scroll as 10 do.

import { clamp, html, save } from "./dom.js";

const ROW = 22, IN_VIEW = 8; // pixels, and rows

class Listing {
  constructor(model, el) {
    Object.assign(this, { model }, JSON.parse(model.get("_fixed")));
    const input = (name, settings, read) => {
      const box = Object.assign(html("input", ""), settings, { value: model.get(name) ?? "" });
      box.oninput = () => save(model, name, read(box));
      return box;
    };
    this.count = html("span", "dedal-status");
    const tools = html(
      "div", "dedal-tools",
      html("label", "", "Ids with ", input("words", { type: "search" }, (box) => box.value)),
      html("label", "", "E-value at most ", input("evalue", { type: "number", step: "any", min: 0 }, (box) => (box.value ? box.valueAsNumber : null))),
      this.count,
    );
    this.sorters = this.headings.map((heading, column) => Object.assign(html("button", "", heading), {
      onclick: () => save(model, "sort", [column, String(model.get("sort")) === `${column},1` ? -1 : 1]),
    }));
    this.map = html("div", "dedal-map");
    this.space = html("div", "dedal-space");
    this.scroller = Object.assign(html("div", "dedal-rows", this.space), {
      tabIndex: 0, onscroll: () => this.drawRows(), onkeydown: (event) => this.key(event),
    });
    this.scroller.style.maxHeight = `${IN_VIEW * ROW}px`;
    const heading = html("div", "dedal-row dedal-heading", ...this.sorters);
    this.node = html("div", "dedal-listing", this.map, html("div", "dedal-legend", this.legend), tools, heading, this.scroller);
    this.node.onclick = (event) => {
      const row = event.target.closest("[data-row]")?.dataset.row;
      if (row) save(model, "value", Number(row));
    };
    // An id is never cut: its column is as wide as the longest, and the table scrolls sideways.
    for (const k of [0, 1]) {
      this.node.style.setProperty(`--id${k}`, `${this.rows.reduce((most, row) => Math.max(most, row[k].length), 8) + 2}ch`);
    }
    el.append(this.node);
  }

  load() {
    const { order, tracks } = JSON.parse(this.model.get("_view")), [sorted, direction] = this.model.get("sort");
    this.order = order;
    this.count.textContent = `${order.length.toLocaleString("en")} of ${this.rows.length.toLocaleString("en")} rows`;
    for (const [k, button] of this.sorters.entries()) button.dataset.sorted = k === sorted ? direction : "";
    this.map.replaceChildren(...tracks.map((track) => this.track(...track)));
    this.space.style.height = `${order.length * ROW}px`;
    this.scroller.scrollTop = 0;
    this.drawChosen();
  }

  track(name, length, bars) {
    const lanes = html("div", "dedal-lanes", ...bars.map(([row, start, stop, lane, background]) => {
      const bar = Object.assign(html("span", ""), { title: `${this.rows[row][1]}, E = ${this.rows[row][2]}, ${this.rows[row][5]}` });
      const [left, width] = [start, stop - start].map((residues) => `${(100 * residues) / length}%`);
      Object.assign(bar.style, { left, width, background, top: `${3 + 8 * lane}px` });
      bar.dataset.row = row;
      return bar;
    }));
    return html("div", "dedal-track", `${name} (${length} aa)`, lanes);
  }

  drawRows() {
    const first = Math.floor(this.scroller.scrollTop / ROW);
    this.space.replaceChildren(...this.order.slice(first, first + IN_VIEW + 2).map((row, k) => {
      const node = html("div", "dedal-row", ...this.rows[row].map((text) => html("span", "", text)));
      Object.assign(node.style, { top: `${(first + k) * ROW}px`, height: `${ROW}px` });
      node.dataset.row = row;
      node.classList.toggle("dedal-open", row === this.model.get("value"));
      return node;
    }));
  }

  drawChosen() {
    this.map.querySelector(".dedal-open")?.classList.remove("dedal-open");
    this.map.querySelector(`[data-row="${this.model.get("value")}"]`)?.classList.add("dedal-open");
    this.drawRows();
  }

  reveal() {
    const top = this.order.indexOf(this.model.get("value")) * ROW;
    if (top >= 0) this.scroller.scrollTop = clamp(this.scroller.scrollTop, top - (IN_VIEW - 1) * ROW, top);
    this.drawChosen();
  }

  key(event) {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by || !this.order.length) return;
    event.preventDefault();
    save(this.model, "value", this.order[clamp(this.order.indexOf(this.model.get("value")) + by, 0, this.order.length - 1)]);
  }
}

export default {
  render({ model, el }) {
    const listing = new Listing(model, el);
    model.on("change:_view", () => listing.load());
    model.on("change:value", () => listing.reveal());
    listing.load();
  },
};
