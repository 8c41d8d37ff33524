// The HTTP API, as /v1/openapi.json describes it. Credentials stay in memory.

/**
 * @typedef {string | boolean | null} Value Numbers come as text, so that they stay exact.
 * @typedef {{question: string, sql?: string, clarifying_question?: string}} Turn
 * @typedef {{database?: string, question?: string, sql?: string, history?: Turn[]}} Query
 * @typedef {{sqlstate?: string, message: string, cause: string, rule?: string}} Failure
 * @typedef {{calls: number, input_tokens: number, output_tokens: number, dollars: number}} Usage
 * @typedef {{name: "guard" | "policy" | "cost" | "limits", verdict: Verdict}} Check
 * @typedef {"passed" | "applied" | "warned" | "refused" | "skipped"} Verdict
 * @typedef {{columns: string[], kinds: string[], rows: Value[][]}} Rows
 * @typedef {{model: string, decision?: string, sql?: string, probes?: string[], problem?: string, usage: Usage,
 *   model_ns: number, check_ns: number}} Attempt
 * @typedef {{tables?: {name: {Name: string}, score: number}[], whole_schema?: boolean, sections?: string[],
 *   attempts?: Attempt[], retrieval_ns?: number}} Translation
 * @typedef {Record<`${"total" | "question" | "guard" | "wait" | "cost" | "run"}_ms`, number>} Timings
 * @typedef {Partial<Rows & {error: Failure, database: string, question: string, sql: string, summary: string,
 *   source: "model" | "cache" | "verified", assumptions: string[], confidence: number | null,
 *   clarifying_question: string, databases: string[], history: Turn[], warnings: string[], checks: Check[],
 *   estimate: {scan_rows: number, budget: number}, timings: Timings, usage: Usage, trace_id: string,
 *   translation: Translation, truncated: boolean}>} Reply
 * @typedef {{user: string, role: string, operator: boolean, has_model: boolean,
 *   limits: {rows: number, scan_rows: number, seconds: number}}} Me
 * @typedef {{name: string, type: string, primary_key?: boolean, references?: string, mask?: string,
 *   comment?: string}} Column
 * @typedef {{schema: string, name: string, view: boolean, comment?: string, estimated_rows: number,
 *   filtered: boolean, columns: Column[]}} Table
 * @typedef {{database: string, engine: string, default_schema: string, tables: Table[], examples: string[]}} Schema
 * @typedef {{id: string, time: string, database: string, outcome: string, error?: string,
 *   answer: Translation & {question: string, history?: Turn[], usage: Usage}}} Trace
 * @typedef {{seq: number, time: string, user: string, database: string, interface: string, login?: boolean,
 *   question?: string, shape?: string, verdict: string, reason?: string, sqlstate?: string, rows: number,
 *   duration_ns: number}} Entry
 * @typedef {{text: string, shows: string}} Choice
 * @typedef {{users: Choice[], statements: Choice[]}} Demo
 */

/** A request that got no 2xx status. Its reply always has an error. */
export class Refused extends Error {
  /** @param {Reply & {error: Failure}} reply */
  constructor(reply) {
    super(reply.error.message);
    this.reply = reply;
  }
}

/**
 * What went wrong, in the form of a reply.
 * @param {unknown} error
 * @returns {Reply & {error: Failure}}
 */
export function replyOf(error) {
  if (error instanceof Refused) return error.reply;
  return { error: { cause: "network", message: "sluice did not answer. Check that it is running, and try again." } };
}

/** One user's way in. Without credentials it relies on a sign-on proxy. */
export class Client {
  /** @type {Record<string, string>} */
  #headers = { "X-Requested-With": "console", "Content-Type": "application/json" };

  /**
   * @param {string} user Empty where the secret is a token.
   * @param {string} secret
   */
  constructor(user = "", secret = "") {
    const bytes = (/** @type {string} */ text) => String.fromCharCode(...new TextEncoder().encode(text));
    if (user) this.#headers.Authorization = `Basic ${btoa(bytes(`${user}:${secret}`))}`;
    else if (secret) this.#headers.Authorization = `Bearer ${bytes(secret)}`;
  }

  /**
   * @param {string} path
   * @param {object} [body]
   * @param {AbortSignal} [signal]
   */
  async #send(path, body, signal) {
    const method = body ? "POST" : "GET";
    const response = await fetch(`v1/${path}`, { method, headers: this.#headers, body: JSON.stringify(body), signal });
    if (!response.ok) throw new Refused(await response.json());
    return response;
  }

  /** @param {string} path */
  async #get(path) {
    return (await this.#send(path)).json();
  }

  /** @returns {Promise<Me>} */
  me() {
    return this.#get("me");
  }

  /** @returns {Promise<{databases: string[]}>} */
  databases() {
    return this.#get("databases");
  }

  /**
   * @param {string} database
   * @returns {Promise<Schema>}
   */
  schema(database) {
    return this.#get(`databases/${encodeURIComponent(database)}/schema`);
  }

  /** @returns {Promise<{traces: Trace[]}>} */
  traces() {
    return this.#get("traces");
  }

  /**
   * @param {number} after
   * @returns {Promise<{recent: Entry[], refusals: Entry[]}>}
   */
  traffic(after) {
    return this.#get(`traffic?after=${after}`);
  }

  /**
   * @param {Query} query
   * @param {AbortSignal} signal
   * @returns {Promise<Reply>}
   */
  async query(query, signal) {
    return (await this.#send("query", { ...query, numbers: "text" }, signal)).json();
  }

  /** @param {Query} query */
  async csv(query) {
    return (await this.#send("query", { ...query, format: "csv" })).blob();
  }

  /** @param {{database?: string, history?: Turn[], verdict: "right" | "wrong", note?: string}} feedback */
  async rate(feedback) {
    await this.#send("feedback", feedback);
  }
}
