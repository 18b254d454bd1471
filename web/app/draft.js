// The form's contents. They are kept for the life of the tab, so no failure, reload or expired token loses them.
import { MAPPING_SETTINGS, settingsOf } from "./choices.js";

/** @type {(name: string) => Draft | null} */
export const storedDraft = (name) => JSON.parse(sessionStorage.getItem(`draft ${name}`) ?? "null");

/** @type {(name: string, draft: Draft | null) => void} */
export const storeDraft = (name, draft) => sessionStorage.setItem(`draft ${name}`, JSON.stringify(draft));

/** @type {(spec: Spec) => Draft} */
export const draftOf = (spec) => ({ spec, choices: null, name: "", schedule: null });

/** @type {(spec: Spec, names: string[]) => Spec} */
export function without(spec, names) {
  return { ...Object.fromEntries(Object.entries(spec).filter(([name]) => !names.includes(name))), source: spec.source, target: spec.target };
}

/**
 * The spec that is on screen.
 * @type {(draft: Draft) => Spec}
 */
export const specOf = ({ spec, choices }) => (choices ? { ...without(spec, MAPPING_SETTINGS), ...settingsOf(choices) } : spec);

/**
 * Sets a setting, or removes it if the value is empty.
 * @type {(draft: Draft, name: string, value: unknown) => void}
 */
export function setSetting(draft, name, value) {
  const isEmpty = !value || (typeof value === "string" ? !value.trim() : typeof value === "object" && !Object.keys(value).length);
  if (isEmpty) delete draft.spec[name];
  else draft.spec[name] = value;
}
