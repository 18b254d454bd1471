// A saved comparison's page: what was accepted, and how its causes came and went.
import { acceptanceWords, rulesButton } from "./accept.js";
import { ask, call, keepCurrent, query, reload } from "./api.js";
import { actions, button, faint, fill, linkButton, make, show } from "./dom.js";
import { openRun } from "./form.js";
import { runsTable } from "./runs.js";
import { scheduleWords } from "./schedule.js";
import { may } from "./sign-in.js";
import { arrows, causeWords, settingsWords, sidesWords, when } from "./words.js";

/** @typedef {{ comparison: Comparison, runs: Job[], findings: Findings | null }} State */

/** @type {(comparison: Comparison) => Promise<void>} */
async function remove({ id, name }) {
  if (!confirm(`Delete ${name}, with its schedule and the record of what was accepted? Its runs stay.`)) return;
  await call(`comparisons/${id}`, "DELETE");
  location.replace("#saved");
}

/** @type {(comparison: Comparison, acceptance: Acceptance) => HTMLElement} */
function acceptanceCard({ id }, acceptance) {
  const withdraw = () => call(`comparisons/${id}/acceptances/${acceptance.id}`, "DELETE").then(reload);
  const choices = acceptance.in_force && may("accept") && actions(Object.assign(button("Withdraw", withdraw), { value: acceptance.id }));
  return make("section", { className: "card" }, make("p", {}, causeWords(acceptance.cause)), make("p", {}, acceptanceWords(acceptance)), choices);
}

/** @type {(state: State) => Child} */
function sections({ comparison, runs, findings }) {
  const { id, spec, acceptances } = comparison;
  const causes = findings ? [...findings.causes, ...findings.earlier] : [];
  const run = async () => openRun(await ask(`comparisons/${id}/runs`, "POST"));
  return [
    make("p", {}, sidesWords(spec)),
    settingsWords(spec),
    make("p", {}, faint(`${scheduleWords(comparison)}. Saved by ${comparison.by} on ${when(comparison.saved)}.`)),
    actions(may("run") && [button("Run now", run, "primary"), linkButton("Edit", `#edit/${id}`), button("Delete", () => remove(comparison))], rulesButton(comparison)),
    causes.length > 0 && [make("h2", {}, "Causes in the latest result"), causes.map((cause) => make("p", {}, causeWords(cause)))],
    acceptances.length > 0 && [make("h2", {}, "Accepted causes"), acceptances.toReversed().map((own) => acceptanceCard(comparison, own))],
    make("h2", {}, "History"),
    runsTable(runs, []),
  ];
}

/** @type {(id: string) => Promise<void>} */
export async function showComparison(id) {
  const [title, body] = [make("span"), make("div")];
  /** @type {{ of?: string, findings: Findings | null }} */
  let latest = { findings: null };
  /** @type {() => Promise<State>} */
  const read = async () => {
    /** @type {[Comparison, { diffs: Job[] }]} */
    const [comparison, { diffs }] = [await ask(`comparisons/${id}`), await ask(`diffs${query({ comparison: id, limit: "100" })}`)];
    const done = diffs.find((job) => job.status === "done")?.id;
    if (done !== latest.of) latest = { of: done, findings: done ? await ask(`diffs/${done}/causes`) : null };
    return { comparison, runs: diffs, findings: latest.findings };
  };
  await keepCurrent(read, (state) => {
    fill(title, arrows(state.comparison.name));
    fill(body, sections(state));
  });
  show(title, body);
}
