// Picks a chart that fits a result, or none.

import { card, fill, h, styled, svg } from "./dom.js";
import { compact, grouped } from "./format.js";

/** @import { Rows, Value } from "./api.js" */
/** @typedef {{label: string, x: number, y: number, text: string, series: string}} Point */

const mostBars = 24;
const mostPoints = 5000;
const mostSeries = 6;
const mostColumns = 5;

const keyName = /(^|_)(id|no|key|code)$/i;
const periodName = /(^|_)(year|quarter|month|week|day|hour)$/i;
const dateText = /^\d{4}-\d\d(-\d\d|$)/;

/** @param {string} name */
const spaced = (name) => name.replaceAll("_", " ");

/** @param {Rows} result */
export function chart({ columns, kinds, rows }) {
  if (rows.length === 0 || rows.length > mostPoints || columns.length > mostColumns) return undefined;
  const all = columns.map((_, i) => i);
  const isPeriod = (/** @type {number} */ i) => kinds[i] === "number" && periodName.test(columns[i]);
  const measures = all.filter((i) => kinds[i] === "number" && !keyName.test(columns[i]) && !isPeriod(i));
  if (measures.length === 0) return undefined;
  if (rows.length === 1) return measures.length === columns.length ? figures(columns, rows[0]) : undefined;

  const labels = all.filter((i) => kinds[i] !== "number" || isPeriod(i));
  const axis = labels.find((i) => isPeriod(i) || rows.every((row) => dateText.test(String(row[i]))));
  const others = labels.filter((i) => i !== axis);
  const join = (/** @type {Value[]} */ row, /** @type {number[]} */ which) =>
    which.map((i) => row[i] ?? "NULL").join(" · ");
  const distinct = (/** @type {number[]} */ which) => new Set(rows.map((row) => join(row, which))).size;
  if (labels.length === 0 || distinct(labels) < rows.length) return undefined;

  const overTime =
    axis !== undefined && distinct([axis]) > 2 && distinct(others) <= Math.min(mostSeries, rows.length / 2);
  if (!overTime && rows.length > mostBars) return undefined;
  const by = overTime ? [axis] : distinct([labels[0]]) === rows.length ? [labels[0]] : labels;
  const plot = h("div", "chart");
  const draw = (/** @type {number} */ measure) => {
    const points = rows.map((row) => {
      const [label, text] = [join(row, by), String(row[measure] ?? "NULL")];
      const x = overTime ? position(label) : 0;
      return { label, text, x, y: Number(text), series: join(row, others) };
    });
    const drawable = points.filter(({ x, y }) => Number.isFinite(x) && Number.isFinite(y));
    fill(plot, ...(overTime && drawable.length > 1 ? lines(drawable) : [bars(points.slice(0, mostBars))]));
    fill(
      element.getElementsByTagName("h3")[0],
      spaced(`${columns[measure]} by ${by.map((i) => columns[i]).join(" and ")}`),
    );
  };
  const choice = h(
    "select",
    { class: "end", "aria-label": "Measure", change: () => draw(Number(choice.value)) },
    ...measures.map((i) => h("option", { value: i }, spaced(columns[i]))),
  );
  const element = card("Chart", [measures.length > 1 && choice], plot);
  draw(measures[0]);
  return element;
}

/** @param {string} label A date, a time or a number. */
function position(label) {
  return dateText.test(label) ? Date.parse(label.slice(0, 19).replace(" ", "T")) : Number(label);
}

/**
 * @param {string[]} columns
 * @param {Value[]} row
 */
function figures(columns, row) {
  const figure = (/** @type {string} */ name, /** @type {number} */ i) =>
    h("div", "card", h("span", "muted", spaced(name)), h("strong", {}, grouped(String(row[i] ?? "NULL"))));
  return h("div", "figures", ...columns.map(figure));
}

/** @param {Point[]} points */
function bars(points) {
  const values = points.map(({ y }) => (Number.isFinite(y) ? y : 0));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const share = (/** @type {number} */ n) => `${(n / (high - low || 1)) * 100}%`;
  const parts = points.flatMap(({ label, text }, i) => [
    h("span", { class: "name", title: label }, label),
    h(
      "span",
      {},
      styled(h("i"), { "margin-left": share(Math.min(values[i], 0) - low), width: share(Math.abs(values[i])) }),
    ),
    h("span", "number", grouped(text)),
  ]);
  return h("div", { class: "bars", role: "img", "aria-label": "A bar chart of the rows below" }, ...parts);
}

/**
 * Round values that span some numbers and zero, the highest first.
 * @param {number[]} values
 */
function ticks(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (high - low || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 2.5, 5].find((n) => n * unit >= rough) ?? 10);
  const bottom = Math.floor(low / step);
  const top = Math.max(Math.ceil(high / step), bottom + 1);
  return Array.from({ length: top - bottom + 1 }, (_, i) => (top - i) * step);
}

/** @param {Point[]} unsorted */
function lines(unsorted) {
  const points = unsorted.toSorted((a, b) => a.x - b.x);
  const [start, end] = [points[0], points[points.length - 1]];
  const marks = ticks(points.map(({ y }) => y));
  const across = (/** @type {number} */ x) => ((x - start.x) / (end.x - start.x || 1)) * 100;
  const down = (/** @type {number} */ y) => ((marks[0] - y) / (marks[0] - marks[marks.length - 1])) * 100;
  const series = [...Map.groupBy(points, (point) => point.series)];
  const paths = series.flatMap(([, own], i) => {
    const d = `M${own.map(({ x, y }) => `${across(x)},${down(y)}`).join("L")}`;
    const area = series.length === 1 && svg("path", { class: "area", d: `${d}V${down(0)}H0z` });
    return [area, svg("path", { class: `line series-${i}`, d })];
  });
  const rules = marks.map((y) => svg("path", { class: "rule", d: `M0,${down(y)}H100` }));

  const [dot, tip] = [h("i", "dot"), h("span", "tip")];
  const picture = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...rules, ...paths);
  const plot = h(
    "div",
    { class: "plot", role: "img", "aria-label": "A line chart of the rows below" },
    picture,
    dot,
    tip,
  );
  plot.addEventListener("pointermove", ({ clientX, clientY }) => {
    const box = plot.getBoundingClientRect();
    const [x, y] = [((clientX - box.left) / box.width) * 100, ((clientY - box.top) / box.height) * 100];
    const far = (/** @type {Point} */ p) => Math.abs(across(p.x) - x) * 50 + Math.abs(down(p.y) - y);
    const near = points.reduce((best, p) => (far(p) < far(best) ? p : best));
    styled(plot, { "--x": `${across(near.x)}%`, "--y": `${down(near.y)}%` });
    fill(tip, `${near.series} ${near.label}`, h("b", {}, grouped(near.text)));
  });
  const scale = h("div", "scale", ...marks.map((y) => h("span", {}, compact(y))));
  const legend = series.map(([name], i) => series.length > 1 && h("span", `legend series-${i}`, name));
  const axis = h("div", "axis", h("span", {}, start.label), ...legend, h("span", {}, end.label));
  return [h("div", "lines", scale, plot, axis)];
}
