// Builds elements. Strings only ever become text nodes, so data cannot become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name; false leaves an attribute out.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} attributes Or only the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(
    document.createElement(tag),
    typeof attributes === "string" ? { class: attributes } : attributes,
    children,
  );
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's content.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Sets styles in the one way that the content security policy allows.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {Record<string, string>} styles
 */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value);
  return element;
}

const icons = {
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M7 7l10 10M17 7L7 17",
  dash: "M8 12h8",
  alert: "M12 6v7.5M12 17.5v.5",
  shield: "M12 3l7 3v5.5c0 4.5-3 7.8-7 9.5-4-1.7-7-5-7-9.5V6z",
  chevron: "M9.5 6l6 6-6 6",
  play: "M8 5.5v13l10.5-6.5z",
  arrow: "M5 12h14M13 6l6 6-6 6",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 19.5h14",
  up: "M7.5 10.5V20H4v-9.5zM7.5 10.5L11.5 4c1.8 0 2.5 1.2 2 3l-.7 2.5H18c1.3 0 2.2 1 1.9 2.3l-1.4 6.4c-.2 1-1 1.8-2 1.8h-9",
  theme: "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5z",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
  question: "M9 9a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 17.5v.5",
  leave: "M10 5H5v14h5M10 12h10M16 8l4 4-4 4",
};

/** @typedef {keyof typeof icons} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icons[name] }));
}

/**
 * A button that shows only an icon.
 * @param {Icon} name
 * @param {string} label
 * @param {EventListener} click
 */
export function iconButton(name, label, click) {
  return h("button", { type: "button", class: "quiet square", "aria-label": label, title: label, click }, icon(name));
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {{text: string, shows?: string}[]} choices
 * @param {string} chosen
 * @param {(text: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(({ text, shows }, n) => {
    const click = () => {
      buttons.forEach((button, i) => button.setAttribute("aria-pressed", String(i === n)));
      choose(text);
    };
    return h("button", { type: "button", "aria-pressed": String(text === chosen), title: shows, click }, text);
  });
  return h("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @param {string} title
 * @param {Child[]} tools Shown beside the title.
 * @param {Child[]} body
 */
export function card(title, tools, ...body) {
  return h("section", { class: "card", "aria-label": title }, h("header", {}, h("h3", {}, title), ...tools), ...body);
}

/**
 * A form of one line of text.
 * @param {string} label
 * @param {string} action
 * @param {(text: string) => void} submit
 */
export function lineForm(label, action, submit) {
  const input = h("input", {
    "aria-label": label,
    placeholder: label,
    required: true,
    autocomplete: "off",
    dir: "auto",
  });
  const form = h("form", "line-form", input, h("button", {}, action));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) submit(input.value.trim());
  });
  return form;
}
