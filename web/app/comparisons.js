// The list of saved comparisons.
import { ask, keepCurrent } from "./api.js";
import { faint, fill, hint, make, show, table } from "./dom.js";
import { outcomeWords } from "./runs.js";
import { scheduleWords } from "./schedule.js";
import { arrows, result, sidesWords, when } from "./words.js";

/** @type {(comparison: Comparison) => Child[]} */
function row(comparison) {
  const { id, name, spec, latest } = comparison;
  const link = [make("a", { href: `#saved/${id}` }, arrows(name)), hint(sidesWords(spec))];
  return [latest && result(latest), link, latest ? [outcomeWords(latest), hint(when(latest.submitted))] : faint("It has not run yet"), faint(scheduleWords(comparison))];
}

export async function showComparisons() {
  const list = make("div");
  /** @type {() => Promise<{ comparisons: Comparison[] }>} */
  const read = () => ask("comparisons");
  await keepCurrent(read, ({ comparisons }) => {
    const rows = comparisons.toSorted((a, b) => a.name.localeCompare(b.name)).map(row);
    fill(list, rows.length ? table(["Result", "Comparison", "Latest run", "Schedule"], rows, "listing") : make("p", {}, "Nothing is saved yet. Give a new comparison a name, or save a past run."));
  });
  show("Saved comparisons", list);
}
