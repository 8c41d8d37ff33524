// Signing in, and the frame around the pages.

import { Client, replyOf } from "./api.js";
import { fill, h, iconButton, segments } from "./dom.js";
import { Explorer } from "./explorer.js";
import { plain } from "./format.js";
import { historyPage } from "./history.js";
import { trafficPage } from "./traffic.js";

/** @import { Demo, Me, Query } from "./api.js" */

/** @type {Demo | null} */
const demo = await (await fetch("demo.json")).json();
let demoPassword = new URLSearchParams(location.hash.slice(1)).get("demo") ?? "";
/** @type {Explorer | undefined} */
let explorer;

const brand = () => h("span", "brand", h("img", { src: "logo.svg", alt: "" }), "sluice");

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

/**
 * Opens the console as a user, or rejects.
 * @param {Client} client
 * @param {boolean} canLeave False behind a sign-on proxy.
 * @param {Query} [query] Run at once.
 */
async function enter(client, canLeave, query) {
  const [me, { databases }] = [await client.me(), await client.databases()];
  explorer?.close();
  const home = (explorer = new Explorer(client, me, databases, demo));
  const page = h("div", "page", home.element);
  const pages = {
    Explore: () => home.element,
    History: () => historyPage(client),
    ...(me.operator && { Traffic: () => trafficPage(client) }),
  };
  const tabs = Object.entries(pages).map(([name, make], n) => {
    const click = () => {
      tabs.forEach((tab, i) => tab.setAttribute("aria-current", String(i === n)));
      fill(page, make());
    };
    return h("button", { type: "button", "aria-current": String(n === 0), click }, name);
  });
  fill(
    document.body,
    h(
      "header",
      "top",
      brand(),
      h("nav", { "aria-label": "Pages" }, ...tabs),
      identity(me),
      iconButton("theme", "Switch between light and dark", toggleTheme),
      canLeave && !demo && iconButton("leave", "Sign out", () => location.reload()),
    ),
    page,
  );
  home.start(query);
}

/** @param {Me} me */
function identity(me) {
  if (!demo) return h("div", "identity", h("strong", {}, me.user), h("span", "tag", me.role));
  const choose = async (/** @type {string} */ user) => {
    await enter(new Client(user, demoPassword), true, explorer?.latest).catch(signIn);
    /** @type {HTMLElement | null} */ (document.querySelector(".identity [aria-pressed=true]"))?.focus();
  };
  return h("div", "identity", h("span", "muted", "View as"), segments("View as", demo.users, me.user, choose));
}

/** @param {unknown} [error] Why an attempt without the form failed. */
function signIn(error) {
  const user = h("input", {
    name: "user",
    autocomplete: "username",
    autocapitalize: "off",
    value: demo?.users[0].text,
  });
  const secret = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const problem = h("p", { class: "problem", role: "alert" });
  const button = h("button", "primary", "Sign in");
  const report = (/** @type {unknown} */ why) => {
    const failure = replyOf(why).error;
    if (failure.rule !== "login.missing") fill(problem, plain(failure.message));
  };
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    button.disabled = true;
    if (demo) demoPassword = secret.value;
    await enter(new Client(user.value.trim(), secret.value), true).catch(report);
    button.disabled = false;
  };
  const hint = demo ? "The demo printed its password in your terminal." : "To use a token, leave the user empty.";
  const form = h(
    "form",
    { class: "card", submit },
    brand(),
    h("h1", {}, "Sign in to ask your data"),
    h("label", {}, "User", user),
    h("label", {}, "Password or token", secret),
    problem,
    button,
    h("p", "muted", hint),
  );
  fill(document.body, h("main", "sign-in", form));
  if (error) report(error);
  (demo ? secret : user).focus();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target instanceof Element && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    explorer?.focus();
  }
});
await enter(demo && demoPassword ? new Client(demo.users[0].text, demoPassword) : new Client(), false).catch(signIn);
