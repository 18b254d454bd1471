// Accepting a cause, and showing who did.
import { ask, call, reload } from "./api.js";
import { button, faint, field, form, hint, make, notes, save, tag } from "./dom.js";
import { when } from "./words.js";

/** @type {(job: Job, cause: Cause, cancel: () => void) => HTMLElement} */
export function acceptForm(job, cause, cancel) {
  const [reason, lastDay] = [make("input", { required: true }), make("input", { type: "date", max: "9998-12-31" })];
  const accept = async () => {
    const expires = lastDay.value ? new Date(`${lastDay.value}T23:59:59`).toISOString() : null;
    await ask(`diffs/${job.id}/acceptances`, "POST", { cause: cause.id, table: cause.table, reason: reason.value, expires });
    reload();
  };
  const fields = [
    make("div", { className: "pair-row" }, field("Why is this expected?", reason), field("Until the end of (optional)", lastDay)),
    notes(cause.loses_data ? ["This cause loses data. Accepting it also accepts any later loss that fits the same rule."] : []),
    notes(cause.needs_delete ? ["Accepting this also accepts any later extra row in the target that fits the same rule."] : []),
    hint(job.comparison ? "Later runs of this comparison get this rule:" : "The comparison is saved, and its later runs get this rule:"),
    make("pre", { tabIndex: 0 }, cause.rules),
  ];
  return form("Accept", accept, fields, button("Cancel", cancel));
}

/** @type {(acceptance: Acceptance) => Child} */
export function acceptanceWords({ reason, by, at, expires, withdrawn, in_force: isInForce }) {
  const end = withdrawn ? `; withdrawn by ${withdrawn.by} on ${when(withdrawn.at)}${withdrawn.with_sides ? ", who changed the sides" : ""}`
    : expires ? `, until ${when(expires)}` : "";
  return [tag(isInForce ? "accepted" : withdrawn ? "withdrawn" : "expired"), ` ${reason} `, faint(`by ${by} on ${when(at)}${end}`)];
}

/** @type {(comparison: Comparison) => Child} */
export function rulesButton({ id, acceptances }) {
  const download = async () => save("rules.toml", await (await call(`comparisons/${id}/rules.toml`)).blob());
  return acceptances.some((own) => own.in_force) && button("Download the rules", download);
}
