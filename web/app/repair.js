// Downloading the scripts that repair the target.
import { ask, query } from "./api.js";
import { actions, button, hint, notes, save } from "./dom.js";
import { may } from "./sign-in.js";

/** @type {(job: Job) => boolean} */
export const canBeRepaired = ({ spec }) => may("run") && !spec.no_values && ("table" in spec.target || "schema" in spec.target);

/**
 * With `null`, it is for every cause, and deletes nothing.
 * @type {(job: Job, cause: Cause | null) => Promise<Child>}
 */
export async function repairPanel({ id }, cause) {
  const request = cause ? { causes: [cause.id], delete: cause.needs_delete } : {};
  /** @type {{ script: string, undo: string }} */
  const { script, undo } = await ask(`diffs/${id}/repair${query({ table: cause?.table })}`, "POST", request);
  const name = `repair-${cause?.id ?? "all"}`;
  return [
    hint("The sides were compared again for these scripts. The server runs neither. Read the repair, and keep its undo."),
    notes(cause?.needs_delete ? ["This repair deletes rows from the target."] : []),
    actions(button("Download the repair", () => save(`${name}.sql`, script)), button("Download its undo", () => save(`${name}.undo.sql`, undo))),
  ];
}
