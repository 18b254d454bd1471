// Working through a run's causes: what is left, and what can be done about each.
import { acceptForm, acceptanceWords, rulesButton } from "./accept.js";
import { query } from "./api.js";
import { actions, button, faint, fill, linkButton, make, notes } from "./dom.js";
import { canBeRepaired, repairPanel } from "./repair.js";
import { runAgain } from "./run.js";
import { may } from "./sign-in.js";
import { causeWords, counted, isOfSchemas } from "./words.js";

/** @type {(cause: Cause, comparison: Comparison | null) => Acceptance | undefined} */
const acceptanceOf = (cause, comparison) => comparison?.acceptances.find((own) => own.in_force && own.cause.rules === cause.rules);

/** @type {(job: Job, cause: Cause, acceptance: Acceptance | undefined) => HTMLElement} */
function card(job, cause, acceptance) {
  const [panel, hasRows] = [make("div"), cause.rows !== null];
  const accept = button("Accept…", () => {
    fill(panel, acceptForm(job, cause, () => {
      fill(panel);
      accept.focus();
    }));
    panel.querySelector("input")?.focus();
  });
  const repair = button("Repair script", async () => fill(panel, await repairPanel(job, cause)));
  const choices = actions(
    hasRows && !job.rows_removed && !job.spec.no_values && linkButton("Rows", `#run/${job.id}/rows${query({ table: cause.table, cause: cause.id })}`),
    !acceptance && cause.rules && may("accept") && accept,
    hasRows && canBeRepaired(job) && repair,
    hasRows && !cause.rules && faint("No rule describes this, so it cannot be accepted. Mend it, or leave it out with a filter."),
  );
  return make("section", { className: "card" }, make("p", {}, causeWords(cause)), acceptance && make("p", {}, acceptanceWords(acceptance)), choices, panel);
}

/** @type {(job: Job, causes: Cause[], comparison: Comparison | null) => Child} */
function progress(job, causes, comparison) {
  const accepted = causes.filter((cause) => acceptanceOf(cause, comparison)).length;
  if (!causes.length) return make("p", {}, job.verdict === "same" ? "No difference is left." : "This run has no causes to list. Its report says what it found.");
  if (!accepted) return make("p", {}, `${counted(causes.length, "cause")} to go through.`, !may("accept") && faint(" Accepting one needs the role `accept`."));
  const words = `${accepted} of ${counted(causes.length, "cause")} accepted. The result above is from before that.`;
  return actions(words, may("run") && button("Run again to see what is left", () => runAgain(job, comparison), "primary"));
}

/** @type {(job: Job, findings: Findings, comparison: Comparison | null) => Child} */
export function causesTab(job, { causes, earlier, remarks }, comparison) {
  const panel = make("div");
  const repairsAll = !isOfSchemas(job.spec) && canBeRepaired(job) && causes.some((cause) => cause.rows !== null);
  return [
    progress(job, causes, comparison),
    causes.map((cause) => card(job, cause, acceptanceOf(cause, comparison))),
    actions(repairsAll && button("Repair script for all causes", async () => fill(panel, await repairPanel(job, null))), comparison && rulesButton(comparison)),
    panel,
    earlier.length > 0 && [make("h2", {}, "Since the run before"), earlier.map((cause) => make("p", {}, causeWords(cause)))],
    remarks.length > 0 && [make("h2", {}, "What this result rests on"), notes(remarks)],
  ];
}
