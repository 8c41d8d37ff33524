// Live statements and refusals, for operators.

import { replyOf } from "./api.js";
import { fill, h, segments } from "./dom.js";
import { duration, plain } from "./format.js";

/** @import { Client, Entry } from "./api.js" */

const kept = 200;
const pollMs = 1500;
const tones = new Map([
  ["allowed", "passed"],
  ["warned", "warned"],
]);
const titles = ["Time", "Verdict", "User", "Through", "Statement", "Rows", "Took"];

/** @param {Entry} e */
function line(e) {
  const what = e.question ? h("span", { dir: "auto" }, `“${e.question}”`) : h("code", {}, e.login ? "Login" : e.shape);
  return h(
    "tr",
    {},
    h("td", "muted", new Date(e.time).toLocaleTimeString([], { hour12: false })),
    h("td", {}, h("span", `tag ${tones.get(e.verdict) ?? "refused"}`, e.verdict)),
    h("td", {}, e.user),
    h("td", "muted", [e.interface, e.database].filter(Boolean).join(" · ")),
    h("td", "statement", what, e.sqlstate && h("p", "muted", `${e.sqlstate} ${e.reason ?? ""}`)),
    h("td", "number", e.rows.toLocaleString("en")),
    h("td", "number", duration(e.duration_ns / 1e6)),
  );
}

/** @param {Client} client */
export function trafficPage(client) {
  const bodies = { All: h("tbody"), Refusals: h("tbody") };
  const head = h("thead", {}, h("tr", {}, ...titles.map((title, i) => h("th", i > 4 ? "number" : "", title))));
  const table = h("table", {}, head, bodies.All);
  const state = h("span", { role: "status", class: "tag" }, "Connecting");
  let after = 0;
  let paused = false;

  /** @type {(body: HTMLElement, entries: Entry[]) => void} */
  const add = (body, entries) => {
    body.prepend(...entries.map(line).reverse());
    while (body.children.length > kept) body.lastChild?.remove();
  };
  /** @type {(tone: string, text: string) => void} */
  const say = (tone, text) => {
    state.className = `tag ${tone}`;
    if (state.textContent !== text) fill(state, text);
  };
  const poll = async () => {
    try {
      const { recent, refusals } = await client.traffic(after);
      after = recent.at(-1)?.seq ?? after;
      add(bodies.All, recent);
      add(
        bodies.Refusals,
        refusals.filter(({ seq }) => seq <= after),
      );
      say("passed", "Live");
    } catch (error) {
      say("refused", plain(replyOf(error).error.message));
    }
  };
  const loop = async () => {
    if (paused) say("", "Paused");
    else await poll();
    setTimeout(() => page.isConnected && loop(), pollMs);
  };
  const toggle = () => {
    paused = !paused;
    fill(pause, paused ? "Resume" : "Pause");
  };
  const pause = h("button", { click: toggle }, "Pause");
  const show = (/** @type {string} */ name) => fill(table, head, name === "All" ? bodies.All : bodies.Refusals);
  const about = h("p", "muted", "Every interface of this instance, the newest first. SQL is shown without its values.");
  const page = h(
    "main",
    "sheet",
    h(
      "header",
      {},
      h("div", {}, h("h1", {}, "Traffic"), about),
      state,
      segments("Show", [{ text: "All" }, { text: "Refusals" }], "All", show),
      pause,
    ),
    h(
      "div",
      { class: "traffic card", tabindex: 0 },
      table,
      h("p", "empty", "Nothing yet. Statements appear as they finish."),
    ),
  );
  loop();
  return page;
}
