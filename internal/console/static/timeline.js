// Where a question's time and tokens went.

import { h, styled } from "./dom.js";
import { count, duration } from "./format.js";

/** @import { Attempt, Reply, Translation } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @typedef {{name: string, ms: number, failed?: boolean, details?: Child[]}} Step */

const shownTables = 8;

/** @type {Record<string, string>} */
const decisions = { answer: "wrote SQL", clarify: "asked back", refuse: "declined", explore: "explored" };

/**
 * @param {Translation} translation
 * @returns {Step}
 */
function retrieval({ tables = [], sections, whole_schema, retrieval_ns = 0 }) {
  const scores = tables
    .slice(0, shownTables)
    .map(({ name, score }) => h("span", "tag", name.Name, h("b", {}, score.toFixed(2))));
  return {
    name: whole_schema ? `Sent all ${count(tables.length, "table")}` : `Retrieved ${count(tables.length, "table")}`,
    ms: retrieval_ns / 1e6,
    details: [h("p", "tags", ...scores), sections && h("p", "muted", `Knowledge: ${sections.join(", ")}`)],
  };
}

/**
 * @param {Attempt} attempt
 * @param {number} i
 * @returns {Step}
 */
function attemptStep({ model, decision = "", sql, probes = [], problem, usage, model_ns, check_ns }, i) {
  const cost = usage.dollars > 0 ? ` · $${usage.dollars.toFixed(4)}` : "";
  return {
    name: `Attempt ${i + 1}: ${decisions[decision] ?? "no usable reply"}`,
    ms: (model_ns + check_ns) / 1e6,
    failed: Boolean(problem),
    details: [
      h("p", "muted", `${model} · ${count(usage.input_tokens, "token")} in, ${usage.output_tokens} out${cost}`),
      ...probes.map((probe) => h("code", {}, probe)),
      problem && sql && h("code", {}, sql),
      problem && h("p", "problem", problem),
    ],
  };
}

/**
 * @param {Translation} translation
 * @param {Reply} reply Empty for a stored trace.
 */
export function timeline(translation, { timings, source }) {
  const steps = translation.attempts ? [retrieval(translation), ...translation.attempts.map(attemptStep)] : [];
  if (timings) {
    const lookUp = source === "verified" ? "Found verified SQL" : "Looked up the question";
    const rest = [
      { name: lookUp, ms: steps.length > 0 ? 0 : timings.question_ms },
      { name: "Guard and policy", ms: timings.guard_ms },
      { name: "Waited for a connection", ms: timings.wait_ms },
      { name: "Estimated the cost", ms: timings.cost_ms },
      { name: "Ran on the database", ms: timings.run_ms },
    ];
    steps.push(...rest.filter(({ ms }) => ms > 0));
  }
  const total = steps.reduce((sum, { ms }) => sum + ms, 0);
  let start = 0;
  const items = steps.map(({ name, ms, failed, details = [] }) => {
    const span = styled(h("i"), { "--start": `${(start / total) * 100}%`, width: `${(ms / total) * 100}%` });
    start += ms;
    const line = h("div", "step", h("span", {}, name), h("span", "track", span), h("span", "muted", duration(ms)));
    return h("li", failed ? "refused" : "", line, ...details);
  });
  return h("ol", "timeline", ...items);
}
