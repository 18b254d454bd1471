// A run's page: its result, what can be done with it, and its causes, rows or report.
import { ask, askIfThere, call } from "./api.js";
import { causesTab } from "./causes.js";
import { actions, button, faint, linkButton, make, notes, save, show } from "./dom.js";
import { openRun } from "./form.js";
import { rowsTab } from "./rows.js";
import { may } from "./sign-in.js";
import { watch } from "./watch.js";
import { arrows, isOfSchemas, result, settingsWords, sidesWords, when } from "./words.js";
import { writtenOut } from "./written.js";

/** @type {(job: Job, comparison: Comparison | null) => Promise<void>} */
export async function runAgain(job, comparison) {
  openRun(await (comparison ? ask(`comparisons/${comparison.id}/runs`, "POST") : ask("diffs", "POST", job.spec)));
}

/** @type {(job: Job) => Promise<void>} */
async function saveAsComparison({ id, spec }) {
  const name = prompt("A name for this comparison", sidesWords(spec).slice(0, 200));
  if (name === null) return;
  /** @type {Comparison} */
  const saved = await ask("comparisons", "POST", { name, spec, diff: id });
  location.hash = `saved/${saved.id}`;
}

/** @type {(job: Job) => Promise<void>} */
async function remove({ id }) {
  if (!confirm("Delete this run, with its report and its rows?")) return;
  await call(`diffs/${id}`, "DELETE");
  location.replace("#runs");
}

/** @type {(job: Job, comparison: Comparison | null) => Child} */
function runActions(job, comparison) {
  return may("run") && actions(
    button("Run again", () => runAgain(job, comparison)),
    linkButton("Edit", comparison ? `#edit/${comparison.id}` : `#copy/${job.id}`),
    !comparison && button("Save as a comparison", () => saveAsComparison(job)),
    button("Delete", () => remove(job)),
  );
}

/**
 * The frame has an origin of its own, so nothing in it can reach the token.
 * @type {(job: Job) => Promise<Child>}
 */
async function reportTab({ id, report }) {
  const page = await (await call(`diffs/${id}/report.html`)).text();
  const frame = make("iframe", { title: "The report" });
  frame.sandbox.add("allow-scripts");
  frame.srcdoc = page;
  const saveJson = () => save(`whydiff-${id}.json`, JSON.stringify(report, null, 2));
  return [actions(button("Download the report", () => save(`whydiff-${id}.html`, page)), button("Download as JSON", saveJson)), frame];
}

/** @type {(job: Job, current: string) => HTMLElement} */
function tabs(job, current) {
  const hasRows = !isOfSchemas(job.spec) || current === "rows";
  const all = [["", "Causes"], ...(hasRows ? [["rows", "Rows"]] : []), ["report", "Report"]];
  return make("div", { className: "tabs" }, all.map(([path, text]) => make("a", { href: `#run/${job.id}/${path}`, ariaCurrent: path === current ? "page" : null }, text)));
}

/** @type {(id: string) => Promise<Job>} */
async function finished(id) {
  /** @type {Job | null} */
  const job = await askIfThere(`diffs/${id}`);
  if (!job) throw new Error("There is no such run. It may have been deleted, or removed because of its age.");
  return job.finished ? job : watch(job).then(() => finished(id));
}

/** @type {(id: string, rest: string) => Promise<void>} */
export async function showRun(id, rest) {
  const [job, [tab, parameters]] = [await finished(id), rest.split("?")];
  /** @type {Comparison | null} */
  const comparison = job.comparison ? await askIfThere(`comparisons/${job.comparison}`) : null;
  /** @type {Findings | null} */
  const findings = job.status === "done" ? await ask(`diffs/${id}/causes`) : null;
  const body = !findings ? make("pre", {}, job.error ?? "It was cancelled.")
    : tab === "report" ? await reportTab(job)
    : tab === "rows" ? rowsTab(job, findings, new URLSearchParams(parameters))
    : [causesTab(job, findings, comparison), writtenOut(() => ({ name: comparison?.name, comparison: comparison?.id, spec: job.spec })).element];
  show(
    [result(job), " ", comparison ? make("a", { href: `#saved/${comparison.id}` }, arrows(comparison.name)) : sidesWords(job.spec)],
    make("p", { className: "lead" }, arrows(job.summary ?? ""), isOfSchemas(job.spec) && findings?.qualifier && `; ${findings.qualifier}`),
    make("p", {}, faint(comparison && `${sidesWords(job.spec)}. `, `Started by ${job.by} on ${when(job.submitted)}`)),
    settingsWords(job.spec),
    notes(job.webhook_error ? [`Nobody was told of this run: ${job.webhook_error}`] : []),
    runActions(job, comparison),
    findings && tabs(job, tab),
    body,
  );
}
