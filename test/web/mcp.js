// The official TypeScript client, over both transports. clients_test.go runs it.

import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { SITE, SLUICE, SHOP, STATE } = process.env;

/** @param {string} token */
const overHTTP = (token) =>
  new StreamableHTTPClientTransport(new URL(`${SITE}/mcp`), {
    requestInit: { headers: { Authorization: `Bearer ${token}` } },
  });

/** @param {import("@modelcontextprotocol/sdk/shared/transport.js").Transport} transport */
async function connect(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  return client;
}

await assert.rejects(connect(overHTTP("wrong")), /28P01/);

const stdio = new StdioClientTransport({ command: SLUICE, args: ["mcp", "--url", SHOP], env: { HOME: STATE } });
for (const transport of [overHTTP("ana-token"), stdio]) {
  const client = await connect(transport);
  /** @type {(name: string, input: Record<string, string>, fails?: boolean) => Promise<string>} */
  const use = async (name, input, fails = false) => {
    const { content, isError = false } = await client.callTool({ name, arguments: input });
    assert.equal(isError, fails, content[0].text);
    return content[0].text;
  };
  const { tools } = await client.listTools();
  assert.equal(tools.length, transport === stdio ? 10 : 8);
  assert.equal(tools.find(({ name }) => name === "run_sql").annotations.readOnlyHint, true);
  assert.match(await use("search_schema", { words: "product price" }), /products: .*price/);
  assert.match(await use("describe_table", { table: "orders" }), /placed_on/);
  const { rows } = JSON.parse(await use("run_sql", { sql: "SELECT id, name FROM products WHERE id = 3" }));
  assert.deepEqual(rows, [[3, "抹茶 whisk"]]);
  assert.equal(JSON.parse(await use("run_sql", { sql: "SELECT id FROM events WHERE id < 500" })).truncated, true);
  assert.equal(JSON.parse(await use("run_sql", { sql: "DELETE FROM orders" }, true)).error.sqlstate, "25006");
  if (transport !== stdio) {
    assert.deepEqual(JSON.parse(await use("ask", { question: "products by category" })).rows[0], ["garden", 5]);
  }
  await client.close();
}
