// Making elements. Whatever comes from the server is put in as text, and never as markup.

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(child: Child) => (Node | string)[]} */
const nodes = (child) => (Array.isArray(child) ? child.flatMap(nodes) : child ? [child] : []);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  element.append(...nodes(children));
  return Object.assign(element, properties);
}

/** @type {(parent: Element, ...children: Child[]) => void} */
export const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));
/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => make("label", { className: "field" }, label, control);
/** @type {(...children: Child[]) => HTMLElement} */
export const faint = (...children) => make("span", { className: "faint" }, children);
/** @type {(...children: Child[]) => HTMLElement} */
export const hint = (...children) => make("p", { className: "hint" }, children);
/** @type {(...children: Child[]) => HTMLElement} */
export const actions = (...children) => make("div", { className: "actions" }, children);
/** @type {(word: string, tone?: string) => HTMLElement} */
export const tag = (word, tone = word) => make("span", { className: `tag ${tone}` }, word);
/** @type {(text: string, href: string) => HTMLElement} */
export const linkButton = (text, href) => make("a", { className: "button", href }, text);
/** @type {(lines: Child[]) => Child} */
export const notes = (lines) => lines.length > 0 && make("ul", { className: "notes" }, lines.map((line) => make("li", {}, line)));

/**
 * Replaces the page. The focus moves to its heading, from which the keyboard goes on.
 * @type {(title: Child, ...children: Child[]) => void}
 */
export function show(title, ...children) {
  const heading = make("h1", { tabIndex: -1 }, title);
  fill(document.getElementsByTagName("main")[0], heading, children);
  document.title = `${heading.textContent} – whydiff`;
  heading.focus({ preventScroll: true });
}

/** @type {(headings: string[], rows: Child[][], className: string) => HTMLElement} */
export function table(headings, rows, className) {
  /** @type {(tag: "th" | "td", cells: Child[]) => HTMLElement} */
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, rows.map((cells) => row("td", cells)));
  return make("table", { className: `stacked ${className}` }, make("thead", {}, row("th", headings)), body);
}

/** @type {(message: string) => void} */
export function complain(message) {
  Object.assign(byId("problem"), { textContent: message, hidden: !message });
}

/** @type {(work: () => unknown) => Promise<void>} */
export async function attempt(work) {
  complain("");
  try {
    await work();
  } catch (error) {
    if (error instanceof Error && error.name !== "AbortError") complain(error.message);
  }
}

/**
 * Runs a button's work once at a time. A button that was really disabled would lose the focus.
 * @type {(button: HTMLElement, work: () => unknown) => Promise<void>}
 */
export async function whileBusy(button, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  await attempt(work);
  button.ariaDisabled = null;
}

/** @type {(text: string, work: () => unknown, className?: string) => HTMLButtonElement} */
export function button(text, work, className = "") {
  const element = make("button", { type: "button", className, onclick: () => whileBusy(element, work) }, text);
  return element;
}

/** @type {(label: string, work: () => unknown, fields: Child, ...others: Child[]) => HTMLFormElement} */
export function form(label, work, fields, ...others) {
  const submit = make("button", { type: "submit", className: "primary" }, label);
  /** @type {(event: Event) => void} */
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, work);
  };
  return make("form", { onsubmit }, fields, actions(submit, others));
}

/** @type {(name: string, options: [string, string][], chosen: string, choose: (value: string) => void) => HTMLElement} */
export function radios(name, options, chosen, choose) {
  /** @type {(option: [string, string]) => HTMLElement} */
  const radio = ([value, label]) =>
    make("label", {}, make("input", { type: "radio", name, value, checked: value === chosen, onchange: () => choose(value) }), ` ${label}`);
  return make("div", { className: "options", role: "radiogroup" }, options.map(radio));
}

/** @type {(name: string, contents: Blob | string) => void} */
export function save(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
