// One reply: each gate's verdict, the rows or the refusal, the SQL and how it came about.

import { replyOf } from "./api.js";
import { chart } from "./chart.js";
import { card, fill, h, icon, iconButton, lineForm } from "./dom.js";
import { sqlEditor } from "./editor.js";
import { compact, count, duration, plain } from "./format.js";
import { grid } from "./grid.js";
import { timeline } from "./timeline.js";

/** @import { Check, Client, Failure, Me, Query, Reply, Rows, Verdict } from "./api.js" */
/** @import { Icon } from "./dom.js" */
/** @typedef {{client: Client, me: Me, run: (query: Query) => void}} Context */

/** @type {Record<Verdict, Icon>} */
const marks = { passed: "check", applied: "shield", warned: "alert", refused: "cross", skipped: "dash" };

const sources = { verified: "Verified", cache: "From the cache", model: "Written by the model" };

/** @type {Record<string, string>} */
const headlines = {
  write: "Refused: this would change something",
  denied: "Refused: your role may not do this",
  over_budget: "Refused: this would read too much",
  over_limit: "Stopped at a limit",
  over_time: "Stopped: this took too long",
  no_answer: "This question cannot be answered",
  model_failed: "No answer from a model",
  database: "The database reported an error",
  network: "No connection",
};

/** Causes that may be gone at the next try. */
const passing = ["network", "busy", "unavailable", "shutdown", "model_failed", "internal"];

/**
 * @param {Reply} reply
 * @param {Query} query
 * @param {Context} context
 */
export function answerView(reply, query, context) {
  const { error, columns, kinds, rows, history = [], database } = reply;
  const result = columns && kinds && rows && { columns, kinds, rows };
  const follow = (/** @type {string} */ question) => context.run({ database, question, history });
  const details = [sqlCard(reply, context), assumptionsCard(reply), timelineCard(reply)].filter(Boolean);
  const main = h(
    "div",
    "stack",
    error &&
      (reply.clarifying_question ? clarify(reply, query, follow, context) : refusal(error, () => context.run(query))),
    ...(reply.warnings ?? []).map((warning) => h("p", "notice warned", icon("alert"), plain(`sluice: ${warning}`))),
    reply.summary && h("p", { class: "summary card", dir: "auto" }, reply.summary),
    result && chart(result),
    result && rowsCard(result, reply, context),
  );
  return h(
    "article",
    { class: "answer", tabindex: -1, "aria-label": "Answer" },
    history.length > 1 && h("ol", "thread", ...history.map(({ question }) => h("li", { dir: "auto" }, question))),
    reply.checks?.some(({ verdict }) => verdict !== "skipped") && gates(reply, context.me),
    h("div", "panes", main, details.length > 0 && h("div", "stack", ...details)),
    result && history.length > 0 && conversation(reply, follow, context),
  );
}

/**
 * @param {Reply} reply
 * @param {Me} me
 */
function gates({ checks = [], estimate, rows = [], error }, me) {
  const reads = estimate && `Reads ~${compact(estimate.scan_rows)}, ${compact(estimate.budget)} allowed`;
  /** @type {Record<Check["name"], {title: string} & Partial<Record<Verdict, string>>>} */
  const words = {
    guard: { title: "Guard", passed: "Only reads", refused: error?.cause === "write" ? "Not a read" : "Cannot run" },
    policy: {
      title: "Policy",
      passed: `Open to ${me.role}`,
      applied: "Masks and filters apply",
      refused: `Closed to ${me.role}`,
    },
    cost: { title: "Cost", passed: reads, warned: reads, refused: `Over ${compact(me.limits.scan_rows)} rows` },
    limits: {
      title: "Limits",
      passed: `${count(rows.length, "row")}, ${compact(me.limits.rows)} allowed`,
      warned: "Cut short",
      refused: error?.cause === "over_time" ? "Out of time" : "Over a limit",
    },
  };
  const gate = (/** @type {Check} */ { name, verdict }) =>
    h(
      "li",
      verdict,
      h("span", { class: "mark", role: "img", "aria-label": verdict }, icon(marks[verdict])),
      h("div", {}, h("strong", {}, words[name].title), h("span", "muted", words[name][verdict] ?? "Not reached")),
    );
  return h("ol", { class: "gates card", "aria-label": "Verdicts" }, ...checks.map(gate));
}

/**
 * @param {Failure} error
 * @param {() => void} retry
 */
function refusal({ cause, message, sqlstate, rule }, retry) {
  const body = h(
    "div",
    {},
    h("h2", {}, headlines[cause] ?? "This could not run"),
    h("p", {}, plain(message)),
    sqlstate && h("p", "tags", h("code", "tag", sqlstate), rule && h("code", "tag", rule)),
    passing.includes(cause) && rule !== "nlq.no_model" && h("button", { click: retry }, "Try again"),
  );
  return h("div", { class: "notice refused", role: "alert" }, icon("alert"), body);
}

/**
 * @param {Reply} reply
 * @param {Query} query
 * @param {(answer: string) => void} follow
 * @param {Context} context
 */
function clarify({ clarifying_question, databases }, query, follow, { run }) {
  const choice = (/** @type {string} */ database) =>
    h("button", { click: () => run({ ...query, database }) }, database);
  const answer = databases ? h("p", "tags", ...databases.map(choice)) : lineForm("Your answer", "Answer", follow);
  const body = h("div", {}, h("h2", { dir: "auto" }, clarifying_question), answer);
  return h("div", { class: "notice asking", role: "alert" }, icon("question"), body);
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
function save(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {Rows} result
 * @param {Reply} reply
 * @param {Context} context
 */
function rowsCard(result, { database, sql, truncated }, { client }) {
  const problem = h("span", { class: "problem", role: "alert" });
  const download = async () => {
    try {
      // The byte order mark makes spreadsheets read UTF-8.
      save(new Blob(["\ufeff", await client.csv({ database, sql })], { type: "text/csv" }), `${database}.csv`);
      fill(problem);
    } catch (error) {
      fill(problem, plain(replyOf(error).error.message));
    }
  };
  return card(
    count(result.rows.length, "row"),
    [
      h("span", "muted", `from ${database}`),
      truncated && h("span", "tag warned", "not whole"),
      problem,
      h(
        "button",
        { class: "quiet end", title: "Run again, and download as CSV", click: download },
        icon("download"),
        "CSV",
      ),
    ],
    result.rows.length > 0 ? grid(result) : h("p", "empty", "The query ran, and no row matched."),
  );
}

/**
 * @param {Reply} reply
 * @param {(question: string) => void} follow
 * @param {Context} context
 */
function conversation({ database, history }, follow, { client, me }) {
  const rating = h("div", { class: "rating", "aria-live": "polite" });
  /** @type {(verdict: "right" | "wrong", note?: string) => Promise<void>} */
  const rate = async (verdict, note) => {
    try {
      await client.rate({ database, history, verdict, note });
    } catch (error) {
      return offer(h("span", "problem", plain(replyOf(error).error.message)));
    }
    const askWhy = verdict === "wrong" && !note;
    fill(
      rating,
      h("span", "muted", "Recorded."),
      askWhy && lineForm("What was wrong?", "Send", (why) => rate(verdict, why)),
    );
    rating.querySelector("input")?.focus();
  };
  const offer = (/** @type {HTMLElement} */ prompt) => {
    const wrong = iconButton("up", "The answer is wrong", () => rate("wrong"));
    wrong.classList.add("flipped");
    fill(
      rating,
      prompt,
      iconButton("up", "The answer is right", () => rate("right")),
      wrong,
    );
  };
  offer(h("span", "muted", "Is this right?"));
  return h(
    "div",
    "conversation card",
    me.has_model && lineForm("Follow up, as in “and by country?”", "Follow up", follow),
    rating,
  );
}

/**
 * @param {Reply} reply
 * @param {Context} context
 */
function sqlCard({ sql, question, source, confidence, database }, { run }) {
  if (!sql || !question) return undefined;
  const runEdited = () => run({ database, sql: editor.input.value });
  const editor = sqlEditor("The answer's SQL", sql, runEdited);
  const sure = source !== "verified" && confidence ? `${Math.round(confidence * 100)}% confident` : "";
  return card(
    "SQL",
    [
      source && h("span", source === "verified" ? "tag passed" : "tag", sources[source]),
      sure && h("span", { class: "muted", title: "By the model's own account" }, sure),
      h("button", { class: "quiet end", title: "Run the SQL as edited", click: runEdited }, icon("play"), "Run"),
    ],
    editor.element,
  );
}

/** @param {Reply} reply */
function assumptionsCard({ assumptions = [] }) {
  const items = assumptions.map((text) => h("li", { dir: "auto" }, text));
  return items.length > 0 && card("Assumptions", [], h("ul", "assumptions", ...items));
}

/** @param {Reply} reply */
function timelineCard(reply) {
  const { timings, trace_id, database } = reply;
  if (!timings || !database) return undefined;
  const total = h("span", "muted end", duration(timings.total_ms));
  return card(
    "Timeline",
    [total],
    timeline(reply.translation ?? {}, reply),
    h("p", "trace muted", `Trace ${trace_id}`),
  );
}
