// The toolbar. The page reads well without it. The report's three scripts are joined into one, in which this comes first.

/** @type {(selector: string, root?: ParentNode) => HTMLElement[]} */
const all = (selector, root = document) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
const [filter, differing] = /** @type {HTMLInputElement[]} */ (all("#filter, #differing"));
const [tools, expand, shown] = all(".tools, #expand, #shown");
/** @type {Map<Element, string>} */
const texts = new Map();

/** @type {(element: Element, words: string[]) => boolean} */
function has(element, words) {
  const text = texts.get(element) ?? (element.textContent ?? "").toLowerCase();
  texts.set(element, text);
  return words.every((word) => text.includes(word));
}

/** @type {(element: Element) => boolean} */
const isWanted = (element) => !(differing.checked && element.hasAttribute("data-same"));

/**
 * Returns how many of the items are left.
 * @type {(root: ParentNode, words: string[]) => number}
 */
function narrow(root, words) {
  const items = all("[data-item]", root);
  for (const item of items) item.hidden = !(isWanted(item) && (!words.length || has(item, words)));
  return items.filter((item) => !item.hidden).length;
}

function apply() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const entries = all("[data-entry]");
  for (const entry of entries) {
    // A comparison whose own line matches is shown whole.
    const isNamed = has(entry.children[0], words);
    const left = narrow(entry, isNamed ? [] : words);
    entry.hidden = !(isWanted(entry) && (isNamed || left));
  }
  const left = entries.length ? entries.filter((entry) => !entry.hidden).length : narrow(document, words);
  const isPartial = words.length && document.querySelector("[data-partial]");
  const caveat = isPartial ? ". This page has only some of the differing rows, so a row that is not found here may still differ." : "";
  shown.textContent = words.length || differing.checked ? `${left} shown${caveat}` : "";
}

filter.addEventListener("input", apply);
differing.addEventListener("change", apply);
// A browser may put the controls' values back after Back, and does so just after this event.
addEventListener("pageshow", () => setTimeout(apply));
expand.addEventListener("click", () => {
  const opens = expand.textContent === "Expand all";
  for (const details of all("details")) details.toggleAttribute("open", opens);
  expand.textContent = opens ? "Collapse all" : "Expand all";
});

tools.hidden = false;
// Whatever is scrolled to stops below the toolbar, however many lines that has.
new ResizeObserver(() => document.documentElement.style.setProperty("--tools", `${tools.offsetHeight}px`)).observe(tools);
