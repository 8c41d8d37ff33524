// A text area for SQL, over a coloured copy of its text.

import { fill, h } from "./dom.js";

const keywords =
  "select|from|where|join|left|right|inner|outer|full|cross|on|using|group|order|by|having|limit|offset|as|and|or|not|" +
  "in|is|null|exists|between|like|case|when|then|else|end|with|union|all|distinct|desc|asc|over|partition|cast|" +
  "interval|explain|show|insert|update|delete";
const token = new RegExp(`('[^']*'|--.*|\\b\\d+(?:\\.\\d+)?\\b|\\b(?:${keywords})\\b)`, "i");
const longestColoured = 20_000;

/** @param {string} sql */
function colour(sql) {
  if (sql.length > longestColoured) return [sql];
  const kind = (/** @type {string} */ text) =>
    /^['\d]/.test(text) ? "literal" : text[0] === "-" ? "muted" : "keyword";
  return sql.split(token).map((text, i) => (i % 2 ? h("span", kind(text), text) : text));
}

/**
 * @param {string} label
 * @param {string} sql
 * @param {() => void} run Called for Ctrl + Enter.
 */
export function sqlEditor(label, sql, run) {
  const copy = h("pre", { "aria-hidden": "true" });
  const input = h("textarea", {
    "aria-label": label,
    placeholder: "SELECT …",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const paint = () => fill(copy, ...colour(input.value), "\n");
  const set = (/** @type {string} */ text) => {
    input.value = text;
    paint();
  };
  input.addEventListener("input", paint);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run();
  });
  set(sql);
  return { element: h("div", "editor", h("div", {}, copy, input)), input, set };
}
