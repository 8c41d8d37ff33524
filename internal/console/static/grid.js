// A table that keeps only the rows in sight in the page, so that its length costs nothing.

import { fill, h, styled } from "./dom.js";

/** @import { Rows, Value } from "./api.js" */

const rowHeight = 32;
const rowsInSight = 14;
const spare = 10;
const longestCell = 200;
const widestColumn = 360;

const collator = new Intl.Collator("en", { numeric: true });

/** @param {Value} value */
const textOf = (value) => (value === null ? "NULL" : String(value));

/**
 * @param {string} kind
 * @returns {(a: Value, b: Value) => number}
 */
function comparer(kind) {
  return (a, b) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (kind === "number" && Number(a) - Number(b)) || collator.compare(String(a), String(b));
  };
}

/** @param {Rows} result */
export function grid({ columns, kinds, rows }) {
  let sorted = rows;
  let first = -1;
  const body = h("tbody");
  const full = h("pre", { class: "whole-value", hidden: true, tabindex: 0 });

  /** @type {(value: Value, i: number) => HTMLElement} */
  const cell = (value, i) => {
    const click = () => {
      full.hidden = element.scrollWidth <= element.clientWidth && !textOf(value).includes("\n");
      fill(full, textOf(value));
    };
    const element = h(
      "td",
      { class: value === null ? `${kinds[i]} muted` : kinds[i], click },
      textOf(value).slice(0, longestCell),
    );
    return element;
  };
  const gap = (/** @type {number} */ n) => styled(h("tr", { "aria-hidden": "true" }), { height: `${n * rowHeight}px` });
  const draw = () => {
    const top = Math.max(0, Math.floor(scroller.scrollTop / rowHeight) - spare);
    if (top === first) return;
    first = top;
    const shown = sorted.slice(first, first + rowsInSight + 2 * spare);
    const lines = shown.map((row, i) => h("tr", { "aria-rowindex": first + i + 2 }, ...row.map(cell)));
    fill(body, gap(first), ...lines, gap(rows.length - first - shown.length));
  };

  const sortBy = (/** @type {number} */ column) => {
    const was = headers[column].ariaSort;
    for (const header of headers) header.ariaSort = null;
    sorted = rows;
    if (was !== "descending") {
      const [compare, sign] = [comparer(kinds[column]), was ? -1 : 1];
      headers[column].ariaSort = was ? "descending" : "ascending";
      sorted = rows.toSorted((a, b) => sign * compare(a[column], b[column]));
    }
    first = -1;
    draw();
  };
  const ruler = /** @type {CanvasRenderingContext2D} */ (h("canvas").getContext("2d"));
  ruler.font = `13px ${getComputedStyle(document.body).fontFamily}`;
  const sample = [...rows.slice(0, 200), ...rows.slice(-50)];
  const headers = columns.map((name, i) => {
    const texts = [`${name} ↓`, ...sample.map((row) => textOf(row[i]).slice(0, longestCell))];
    // The table's digits all have the width of a zero.
    const widest = Math.max(...texts.map((text) => ruler.measureText(text.replace(/[\d.:-]/g, "0")).width));
    const header = h("th", { class: kinds[i], scope: "col" }, h("button", { click: () => sortBy(i) }, name));
    return styled(header, { width: `${Math.min(widest * 1.03, widestColumn) + 30}px` });
  });

  const table = h("table", { "aria-rowcount": rows.length + 1 }, h("thead", {}, h("tr", {}, ...headers)), body);
  const scroller = h("div", { class: "grid", tabindex: 0, role: "region", "aria-label": "Rows", scroll: draw }, table);
  styled(scroller, { "--row": `${rowHeight}px`, "max-height": `${(rowsInSight + 0.5) * rowHeight}px` });
  // Leaving the page and coming back resets the scroll position without an event.
  new ResizeObserver(draw).observe(scroller);
  draw();
  return h("div", {}, scroller, full);
}
