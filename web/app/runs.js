// The list of past runs.
import { ask, keepCurrent, query } from "./api.js";
import { actions, faint, fill, hint, make, show, table } from "./dom.js";
import { arrows, changesWords, result, settingsWords, sidesWords, when } from "./words.js";

/** @typedef {{ diffs: Job[], next: string | null }} Page */

/** @type {(job: Job) => Child} */
export const outcomeWords = (job) => [arrows(job.summary ?? job.error?.split("\n")[0] ?? ""), changesWords(job)];

/** @type {(jobs: Job[], comparisons: Comparison[]) => Child} */
export function runsTable(jobs, comparisons) {
  /** @type {(job: Job) => Child[]} */
  const row = (job) => {
    const name = comparisons.find((own) => own.id === job.comparison)?.name;
    const link = make("a", { href: `#run/${job.id}` }, name ? arrows(name) : sidesWords(job.spec));
    return [result(job), [link, name && hint(sidesWords(job.spec)), settingsWords(job.spec)], outcomeWords(job), faint(job.by), faint(when(job.submitted))];
  };
  return jobs.length ? table(["Result", "Comparison", "Summary", "By", "Started"], jobs.map(row), "listing") : make("p", {}, "Nothing has run yet.");
}

/** @type {(cursor: string) => Promise<void>} */
export async function showRuns(cursor) {
  const list = make("div");
  /** @type {() => Promise<[Page, { comparisons: Comparison[] }]>} */
  const read = async () => [await ask(`diffs${query({ limit: "50", cursor })}`), await ask("comparisons")];
  await keepCurrent(read, ([{ diffs, next }, { comparisons }]) => {
    fill(list, runsTable(diffs, comparisons), actions(next && make("a", { href: `#runs/${next}` }, "Earlier runs")));
  });
  show("Past runs", list);
}
