// The user's own questions that went to a model.

import { replyOf } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { plain } from "./format.js";
import { timeline } from "./timeline.js";

/** @import { Client, Trace } from "./api.js" */

/** @type {Record<string, string>} */
const tones = { answered: "passed", clarify: "warned" };

/** @param {Trace} trace */
function item({ id, time, database, outcome, error, answer }) {
  const summary = h(
    "summary",
    {},
    icon("chevron"),
    h("span", { class: "name", dir: "auto" }, answer.question),
    h("span", `tag ${tones[outcome] ?? "refused"}`, outcome.replaceAll("_", " ")),
    h(
      "span",
      "muted end",
      `${database} · ${new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`,
    ),
  );
  const sql = outcome === "answered" && answer.attempts?.at(-1)?.sql;
  return h(
    "details",
    {},
    summary,
    error && h("p", "problem", plain(error)),
    sql && h("pre", {}, sql),
    timeline(answer, {}),
    h("p", "trace muted", `Trace ${id}`),
  );
}

/** @param {Client} client */
export function historyPage(client) {
  const list = h("div", "history card", h("p", "empty", "Loading…"));
  const none = h("p", "empty", "None yet. SQL and verified questions need no model, so they leave no trace here.");
  client.traces().then(
    ({ traces }) => fill(list, ...traces.map(item), traces.length === 0 && none),
    (error) => fill(list, h("p", "empty problem", plain(replyOf(error).error.message))),
  );
  const about = h("p", "muted", "Your latest questions that went to a model, and how each was answered.");
  return h("main", "sheet", h("header", {}, h("div", {}, h("h1", {}, "History"), about)), list);
}
