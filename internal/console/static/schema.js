// The tables and columns that a role sees.

import { fill, h, icon } from "./dom.js";
import { compact, count } from "./format.js";

/** @import { Column, Schema, Table } from "./api.js" */

const shownTables = 200;

/** @param {Column} column */
function columnLine({ name, type, primary_key, references, mask, comment }) {
  return h(
    "li",
    { title: [`${name} ${type}`, references && `References ${references}`, comment].filter(Boolean).join("\n") },
    h("span", "name", name),
    primary_key && h("span", "tag", "key"),
    mask && h("span", "tag accent", "masked"),
    h("span", "type", type),
  );
}

/**
 * @param {Schema} schema
 * @param {(sql: string) => void} run
 */
export function schemaBrowser(schema, run) {
  const mark = schema.engine === "mysql" ? "`" : '"';
  const path = (/** @type {Table} */ t) => (t.schema === schema.default_schema ? [t.name] : [t.schema, t.name]);
  const quoted = (/** @type {Table} */ t) => path(t).map((name) => mark + name.replaceAll(mark, mark + mark) + mark);

  const tableItem = (/** @type {Table} */ table) => {
    const body = h("div", "columns");
    const preview = () => run(`SELECT * FROM ${quoted(table).join(".")} LIMIT 100`);
    const toggle = () =>
      fill(
        body,
        table.comment && h("p", "muted", table.comment),
        h("ul", {}, ...table.columns.map(columnLine)),
        h("button", { class: "quiet", click: preview }, icon("play"), "Preview rows"),
      );
    const summary = h(
      "summary",
      {},
      icon("chevron"),
      h("span", "name", path(table).join(".")),
      table.filtered && h("span", { class: "tag accent", title: "You see only some of its rows" }, "filtered"),
      h("span", "type", table.view ? "view" : `~${compact(table.estimated_rows)}`),
    );
    return h("details", { toggle }, summary, body);
  };

  const list = h("div", "list");
  const search = h("input", {
    type: "search",
    "aria-label": "Find a table or column",
    placeholder: "Find a table or column",
  });
  const show = () => {
    const words = search.value.trim().toLowerCase();
    const matches = (/** @type {string} */ name) => name.toLowerCase().includes(words);
    const found = schema.tables.filter((t) => matches(path(t).join(".")) || t.columns.some((c) => matches(c.name)));
    fill(
      list,
      ...found.slice(0, shownTables).map(tableItem),
      found.length > shownTables &&
        h("p", "muted", `Search to see ${count(found.length - shownTables, "more table")}.`),
      found.length === 0 && h("p", "muted", words ? "Nothing has that name." : "Your role sees no table here."),
    );
  };
  search.addEventListener("input", show);
  show();
  return [search, list];
}
