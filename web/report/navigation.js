// Keys, links and printing.
/* global all, filter */

/** @type {(by: number) => void} */
function step(by) {
  const stops = all("summary").filter((summary) => summary.checkVisibility());
  const here = stops.findIndex((summary) => summary === document.activeElement);
  const next = stops[Math.min(Math.max(here + by, 0), stops.length - 1)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

/** @type {Record<string, (() => void) | undefined>} */
const actions = { "/": () => filter.focus(), j: () => step(1), k: () => step(-1) };

document.addEventListener("keydown", (event) => {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target === filter) return;
  event.preventDefault();
  action();
});

// Links are followed here, since inside the web app's frame they would leave the report.
for (const link of all("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    const target = document.getElementById(link.getAttribute("href")?.slice(1) ?? "");
    event.preventDefault();
    if (target instanceof HTMLDetailsElement) target.open = true;
    target?.scrollIntoView();
    target?.querySelector("summary")?.focus({ preventScroll: true });
  });
}

// Paper cannot be unfolded. Long texts, and comparisons that found nothing, are printed only if they were opened.
/** @type {HTMLElement[]} */
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = all("details:not([open], .long, [data-same])");
  for (const details of unfolded) details.toggleAttribute("open", true);
});
addEventListener("afterprint", () => unfolded.forEach((details) => details.toggleAttribute("open", false)));
