// The console in Chromium, as a person uses it. clients_test.go runs it, and scripts the model.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { chromium } from "playwright-core";

const { CHROMIUM, SITE, DEMO } = process.env;

const browser = await chromium.launch({ executablePath: CHROMIUM });
const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
/** @type {string[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
// A refusal's status is logged too. What is left are breaches of the content security policy.
page.on("console", (message) => /status of [45]\d\d/.test(message.text()) || faults.push(message.text()));

/** @param {string | RegExp} text */
const see = (text) => page.getByText(text).first().waitFor();
/** @param {string} name */
const press = (name) => page.getByRole("button", { name, exact: true }).first().click();
/** @param {string} text */
const cell = (text) => page.getByRole("cell", { name: text, exact: true }).first().waitFor();

/** @param {string} text */
async function type(text) {
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(text);
  await page.keyboard.press("Enter");
}

/** @param {string} sql */
async function runSQL(sql) {
  await press("SQL");
  await page.getByLabel("SQL statement").fill(sql);
  await page.keyboard.press("Control+Enter");
}

/**
 * @param {string} user
 * @param {string} secret
 */
async function signIn(user, secret) {
  await page.getByLabel("User").fill(user);
  await page.getByLabel("Password or token").fill(secret);
  await page.keyboard.press("Enter");
}

// Signing in, and the schema of one role.
await page.goto(SITE);
await signIn("ben", "wrong");
await see("authentication failed");
await signIn("ben", "bén:1");
await see("products by category");
assert.doesNotMatch(await page.locator("aside").innerText(), /staff_salaries/);

// By keyboard alone: a question, its clarification, and text that stays text.
await type("how many things");
await see("Which <b>things</b>?");
await type("products");
await cell("20");
await see("<img src=x> is assumed.");
await see("Attempt 2: wrote SQL");
await page.getByLabel("Follow up").fill("and toys?");
await page.keyboard.press("Enter");
await cell("5");
await press("The answer is wrong");
await see("Recorded.");
await page.getByLabel("The answer's SQL").fill(`SELECT 9007199254740993 AS "<i>n</i>", '=1+1 <img src=x>' AS t`);
await page.keyboard.press("Control+Enter");
await cell("9007199254740993");
await cell("=1+1 <img src=x>");
assert.equal(await page.locator("main img").count(), 0);
const [download] = await Promise.all([page.waitForEvent("download"), press("CSV")]);
assert.equal(await readFile(await download.path(), "utf8"), "\ufeff<i>n</i>,t\n9007199254740993,'=1+1 <img src=x>\n");

// Waiting, stopping, refusals and an empty result.
await press("Ask");
await type("something slow");
await press("Stop");
await see("Stopped.");
await runSQL("DELETE FROM orders");
await see("25006");
await runSQL("SELECT id FROM products WHERE id < 0");
await see("no row matched");
await page.getByLabel("Find a table").fill("pricelist");
await page.getByText("PriceList").click();
await press("Preview rows");
await see("Unit Price");
await press("History");
await see("and toys?");

// An operator, by token: 10,000 rows, and the traffic.
await press("Sign out");
await page.locator(".sign-in").waitFor();
await signIn("", "olivia-token");
await runSQL("SELECT id, kind FROM events WHERE id <= 10000 ORDER BY id");
await see("10,000 rows");
assert.ok((await page.locator(".grid tr").count()) < 60);
await page.locator(".grid").press("End");
await cell("10000");
await press("id");
await page.getByRole("button", { name: "id ↑" }).click();
await cell("1");
await press("Traffic");
await press("Refusals");
await see("25006");

// The demo: examples, charts, the switch between users, themes and a narrow screen.
await page.goto(DEMO);
await press("revenue by month");
await page.locator(".plot").hover();
await page.locator(".tip b").waitFor();
await press("Examples");
await page.getByText("Masks and tenant filters").click();
await cell("a***@example.com");
await press("olivia");
await see(/\w{3}@example\.com/);
await press("Examples");
await page.getByText("A table that analysts lack").click();
await see("annual_salary");
await press("ana");
await see("42501");

const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
const light = await background();
await press("Switch between light and dark");
assert.notEqual(await background(), light);

await page.setViewportSize({ width: 360, height: 740 });
await press("Examples");
await press("revenue by country");
await page.locator(".bars").waitFor();
assert.ok(await page.locator(".page, main").evaluateAll((all) => all.every((e) => e.scrollWidth <= e.clientWidth)));

assert.deepEqual(faults, []);
await browser.close();
