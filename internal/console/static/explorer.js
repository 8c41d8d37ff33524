// The page where one asks: the schema, the box to type in, and the latest answer.

import { answerView } from "./answer.js";
import { replyOf } from "./api.js";
import { fill, h, icon, segments } from "./dom.js";
import { sqlEditor } from "./editor.js";
import { compact, count, plain } from "./format.js";
import { schemaBrowser } from "./schema.js";

/** @import { Client, Demo, Me, Query, Schema } from "./api.js" */

const shownExamples = 12;

export class Explorer {
  /** @type {Query | undefined} The latest query that stands alone. */
  latest;

  /** @type {Client} */
  #client;
  /** @type {Me} */
  #me;
  /** @type {Demo | null} */
  #demo;
  #running = new AbortController();
  #database;
  /** @type {Schema | undefined} */
  #schema;
  #asking = true;
  #question = h("textarea", { "aria-label": "Question", placeholder: "Ask a question about your data", dir: "auto" });
  #sql = sqlEditor("SQL statement", "", () => this.#submit());
  #composer = h("form", "composer card");
  #tables = h("div", "tables");
  #output = h("div", "output");
  #status = h("p", { class: "unseen", role: "status" });

  /**
   * @param {Client} client
   * @param {Me} me
   * @param {string[]} databases
   * @param {Demo | null} demo
   */
  constructor(client, me, databases, demo) {
    [this.#client, this.#me, this.#demo] = [client, me, demo];
    this.#database = h(
      "select",
      { "aria-label": "Database", disabled: databases.length < 2, change: () => this.#loadSchema() },
      ...databases.map((name) => h("option", { value: name }, name)),
      databases.length > 1 && h("option", { value: "" }, "Choose by question"),
    );
    this.#composer.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    this.#question.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#submit();
    });
    const { rows, scan_rows, seconds } = me.limits;
    const limits = `Each query may return ${count(rows, "row")}, read ${compact(scan_rows)} and take ${seconds}\u00a0s.`;
    const side = h(
      "details",
      { class: "side", open: matchMedia("(width > 860px)").matches },
      h("summary", {}, icon("chevron"), `What ${me.user} can see`),
      this.#database,
      this.#tables,
      h("p", "limits muted", icon("shield"), h("span", {}, `Read-only. ${limits}`)),
    );
    this.element = h(
      "div",
      "explorer",
      h("aside", {}, side),
      h("main", {}, this.#composer, this.#output, this.#status),
    );
    this.#compose(true);
  }

  /** @param {Query} [query] */
  start(query) {
    this.#loadSchema();
    if (query) this.run(query);
    else this.focus();
  }

  close() {
    this.#running.abort();
  }

  focus() {
    (this.#asking ? this.#question : this.#sql.input).focus();
  }

  /** @param {boolean} asking */
  #compose(asking) {
    this.#asking = asking;
    const choose = (/** @type {string} */ mode) => {
      this.#compose(mode === "Ask");
      this.focus();
    };
    fill(
      this.#composer,
      asking ? this.#question : this.#sql.element,
      h(
        "footer",
        {},
        segments("Kind of query", [{ text: "Ask" }, { text: "SQL" }], asking ? "Ask" : "SQL", choose),
        h("button", { type: "button", class: "quiet", click: () => this.#welcome() }, "Examples"),
        h("kbd", {}, asking ? "Enter" : "Ctrl + Enter"),
        h("button", "primary", asking ? "Ask" : "Run", icon("arrow")),
      ),
    );
  }

  #submit() {
    const text = (this.#asking ? this.#question : this.#sql.input).value.trim();
    if (text) this.#runTyped(this.#asking ? { question: text } : { sql: text });
    else this.focus();
  }

  /** @param {Query} query For the chosen database. */
  #runTyped(query) {
    this.run({ ...query, database: this.#database.value });
  }

  async #loadSchema() {
    const name = this.#database.value;
    this.#schema = undefined;
    const none =
      this.#database.length > 0 ? "Each question goes to the database that fits it." : "No database is open to you.";
    fill(this.#tables, h("p", "muted", name ? "Loading the schema…" : none));
    try {
      const schema = name ? await this.#client.schema(name) : undefined;
      if (name !== this.#database.value) return;
      this.#schema = schema;
      if (schema) fill(this.#tables, ...schemaBrowser(schema, (sql) => this.#runTyped({ sql })));
    } catch (error) {
      const again = h("button", { click: () => this.#loadSchema() }, "Try again");
      fill(this.#tables, h("p", "problem", plain(replyOf(error).error.message)), again);
    }
    if (!this.latest) this.#welcome();
  }

  #welcome() {
    this.#running.abort();
    this.latest = undefined;
    const examples = this.#schema?.examples.slice(0, shownExamples) ?? [];
    const example = (/** @type {string} */ question) =>
      h(
        "button",
        { class: "example", click: () => this.#runTyped({ question }) },
        h("span", {}, question),
        icon("arrow"),
      );
    const statement = (/** @type {{text: string, shows: string}} */ { text, shows }) =>
      h("button", { class: "example stacked", click: () => this.#runTyped({ sql: text }) }, shows, h("code", {}, text));
    const sees = this.#demo?.users.find(({ text }) => text === this.#me.user);
    const about = this.#me.has_model
      ? "Ask in your own words, or write SQL. Both pass the same gates, and nothing can change the data."
      : "No model is set up, so SQL and verified questions work. Both pass the same gates.";
    fill(
      this.#output,
      h(
        "div",
        "welcome",
        h("h1", {}, "What would you like to know?"),
        h("p", "muted", about),
        examples.length > 0 && h("h2", {}, "Verified questions"),
        h("div", "examples", ...examples.map(example)),
        sees && h("h2", {}, "See the gates at work"),
        sees && h("p", "muted", `You are ${sees.text}, ${sees.shows}. Run one, then view it as another user.`),
        h("div", "examples", ...(this.#demo?.statements.map(statement) ?? [])),
      ),
    );
  }

  /** @param {Query} query */
  async run(query) {
    this.#running.abort();
    const running = (this.#running = new AbortController());
    if (!query.history) {
      this.latest = query;
      if (query.question) this.#question.value = query.question;
      else this.#sql.set(query.sql ?? "");
      if (this.#asking !== Boolean(query.question)) this.#compose(!this.#asking);
    }
    const doing = query.question ? "Working out the answer…" : "Running…";
    const stop = () => {
      running.abort();
      fill(this.#output, h("p", "empty", "Stopped."));
      this.focus();
    };
    const waiting = h("div", "waiting card", h("span", "spinner"), doing, h("button", { click: stop }, "Stop"));
    const hadFocus = this.#output.contains(document.activeElement);
    fill(this.#output, waiting);
    fill(this.#status, doing);
    const reply = await this.#client.query(query, running.signal).catch(replyOf);
    if (running.signal.aborted) return;
    const view = answerView(reply, query, { client: this.#client, me: this.#me, run: (next) => this.run(next) });
    fill(this.#output, view);
    fill(this.#status, reply.rows ? count(reply.rows.length, "row") : "");
    if (reply.clarifying_question)
      /** @type {HTMLElement} */ (view.querySelector(".notice :is(input, button)")).focus();
    else if (hadFocus) view.focus({ preventScroll: true });
  }
}
