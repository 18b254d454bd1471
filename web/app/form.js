// The page on which a comparison is put together, and then run or saved.
import { Refusal, ask, reload } from "./api.js";
import { MAPPING_SETTINGS, choicesOf, misreadColumn } from "./choices.js";
import { actions, attempt, button, field, fill, make, notes, radios, show, whileBusy } from "./dom.js";
import { draftOf, specOf, storeDraft, storedDraft, without } from "./draft.js";
import { mappingTable } from "./mapping.js";
import { expressionFields, filterField, knownSettings, listField, otherFields, toleranceFields } from "./options.js";
import { scheduleFields } from "./schedule.js";
import { emptySide, sideFields } from "./side.js";
import { may } from "./sign-in.js";
import { SIDES, isOfSchemas } from "./words.js";
import { writtenOut } from "./written.js";

/** @type {(offers: Offers, isWhole: boolean) => Spec} */
function emptySpec({ connections }, isWhole) {
  return { source: emptySide(connections[0]?.name, isWhole), target: emptySide(connections[0]?.name, isWhole), sampled_distributions: true };
}

export async function showNew() {
  /** @type {Offers} */
  const offers = await ask("connections");
  if (!offers.connections.length && !offers.files.length) throw new Error("The server's whydiff.toml names no connection, and no folder with files.");
  await showForm("new", storedDraft("new") ?? draftOf(emptySpec(offers, false)), offers);
}

/**
 * Starts a new comparison from a run's spec.
 * @type {(id: string) => Promise<void>}
 */
export async function showCopy(id) {
  /** @type {Job} */
  const { spec } = await ask(`diffs/${id}`);
  storeDraft("new", draftOf(spec));
  location.replace("#new");
}

/** @type {(id: string) => Promise<void>} */
export async function showEdit(id) {
  /** @type {Comparison} */
  const { spec, name, schedule, revision, by } = await ask(`comparisons/${id}`);
  const draft = storedDraft(id) ?? { ...draftOf(spec), name, schedule, saved: { id, revision } };
  const conflict = `${by} has changed this comparison since you began, so yours cannot be saved. "Discard my changes" shows theirs.`;
  await showForm(id, draft, await ask("connections"), draft.saved?.revision === revision ? [] : [conflict]);
}

/**
 * Asks for the sides' columns. Earlier choices are kept, unless they no longer fit.
 * @type {(spec: Spec, offers: Offers, signal: AbortSignal) => Promise<Choices>}
 */
async function inspect(spec, offers, signal) {
  const hasChoices = MAPPING_SETTINGS.some((name) => name in spec);
  try {
    return choicesOf(await ask("outlines", "POST", without(spec, ["tolerance"]), signal), !hasChoices, offers.defaults);
  } catch (error) {
    if (!hasChoices || !(error instanceof Refusal) || error.status !== 400) throw error;
    const choices = await inspect(without(spec, MAPPING_SETTINGS), offers, signal);
    choices.outline.warnings.unshift(`The earlier key and mapping were dropped: ${error.message}`);
    return choices;
  }
}

/**
 * The spec, once the server has confirmed that it compares just the columns that are ticked.
 * @type {(draft: Draft) => Promise<Spec>}
 */
async function confirmedSpec(draft) {
  const [choices, spec] = [draft.choices, specOf(draft)];
  const misread = choices ? misreadColumn(choices, await ask("outlines", "POST", spec)) : undefined;
  if (misread === undefined) return spec;
  throw new Error(`The column ${misread} would not be treated as shown. Leaving a column out also leaves out another that its name matches. Tick both, or give one another name in a query.`);
}

/** @type {(draftName: string, draft: Draft, runs: boolean) => Promise<void>} */
async function submit(draftName, draft, runs) {
  const [{ name, schedule, saved }, spec] = [draft, await confirmedSpec(draft)];
  if (!name) return openRun(await ask("diffs", "POST", spec));
  const body = { name, spec, schedule, revision: saved?.revision };
  /** @type {Comparison} */
  const { id } = await (saved ? ask(`comparisons/${saved.id}`, "PUT", body) : ask("comparisons", "POST", body));
  storeDraft(draftName, null);
  // Back then leads to the saved comparison's form, and cannot save it twice.
  history.replaceState(null, "", `#edit/${id}`);
  if (!runs) return void (location.hash = `saved/${id}`);
  try {
    openRun(await ask(`comparisons/${id}/runs`, "POST"));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    reload();
    throw new Error(`The comparison is saved, but did not start: ${error.message}`, { cause: error });
  }
}

/** @type {(job: Job) => void} */
export function openRun({ id }) {
  location.hash = `run/${id}`;
}

/** @type {(title: string, isOpen: unknown, ...children: Child[]) => HTMLElement} */
const fold = (title, isOpen, ...children) => make("details", { open: Boolean(isOpen) }, make("summary", {}, title), children);

/**
 * `forget` is called before a change that may give a side other columns. With `isOtherSide`, no choice can be kept.
 * @type {(draft: Draft, offers: Offers, known: Map<string, SettingSchema>, forget: (isOtherSide?: boolean) => void) => Child}
 */
function settingFields(draft, offers, known, forget) {
  const { spec } = draft;
  /** @type {(side: SideName) => HTMLElement} */
  const ofSide = (side) => {
    const place = sideFields(side, spec[side], offers, (next) => {
      forget(true);
      draft.spec[side] = next;
    });
    const own = [filterField(draft, `${side}_where`, `Only rows of the ${side} where`), expressionFields(draft, side, forget)];
    const legend = make("legend", {}, side === "source" ? "Source" : "Target");
    return make("fieldset", {}, legend, place, fold("Filter and expressions", spec[`${side}_where`] ?? spec[`${side}_expr`], own));
  };
  const tables = isOfSchemas(spec) && [listField(draft, "tables", "Only these tables (names or globs)"), listField(draft, "skip", "Leave these tables out")];
  const [tolerances, others] = [toleranceFields(draft), otherFields(draft, known, forget)];
  const hasAny = spec.where ?? tolerances.querySelector("input") ?? others.querySelector("input");
  return [
    make("div", { className: "sides" }, SIDES.map(ofSide)),
    make("div", { className: "narrow" }, tables),
    fold("Filter, tolerances and other settings", hasAny, make("div", { className: "narrow" }, filterField(draft, "where", "Only rows of both sides where"), tolerances, others)),
  ];
}

/** @type {(draft: Draft) => HTMLElement} */
function savingFields(draft) {
  const name = make("input", { id: "name", value: draft.name, maxLength: 200 });
  const fields = make("div", { className: "narrow" }, field("Name", name), scheduleFields(draft));
  const update = () => {
    draft.name = name.value.trim();
    name.required = Boolean(draft.saved ?? draft.schedule);
  };
  Object.assign(fields, { oninput: update, onchange: update });
  return fold("Save it, and run it on a schedule", draft.name, fields);
}

/** @type {(draftName: string, draft: Draft, offers: Offers, warnings?: string[]) => Promise<void>} */
async function showForm(draftName, draft, offers, warnings = []) {
  if (!may("run")) throw new Error("Starting or editing a comparison needs the role `run`, which your token does not have.");
  const [known, mapping, isWhole] = [await knownSettings(), make("div"), isOfSchemas(draft.spec)];
  const isReady = () => isWhole || draft.choices !== null;
  let inspecting = new AbortController();

  const forget = (isOtherSide = false) => {
    inspecting.abort();
    draft.spec = isOtherSide && !isWhole ? without(draft.spec, MAPPING_SETTINGS) : specOf(draft);
    draft.choices = null;
    fill(mapping);
  };
  const changed = () => {
    storeDraft(draftName, draft);
    drawButtons();
    written.refresh();
  };
  const drawButtons = () => {
    go.textContent = !isReady() ? "Continue" : draft.name ? "Save and run" : "Run";
    saveOnly.hidden = !isReady() || !draft.name;
  };
  const inspectSides = async () => {
    inspecting = new AbortController();
    const choices = await inspect(draft.spec, offers, inspecting.signal);
    inspecting.signal.throwIfAborted();
    fill(mapping, mappingTable((draft.choices = choices)));
    // Merely opening a saved comparison is no change to keep.
    if (!draft.saved || storedDraft(draftName)) storeDraft(draftName, draft);
    drawButtons();
    written.refresh();
    mapping.querySelector("h2")?.focus();
  };
  /** @type {(runs: boolean) => Promise<void>} */
  const send = async (runs) => {
    // Nothing can be edited meanwhile, so what runs is what is on screen.
    element.inert = true;
    await submit(draftName, draft, runs).finally(() => {
      element.inert = false;
      go.focus({ preventScroll: true });
    });
  };
  /** @type {(next: Draft | null) => void} */
  const restart = (next) => {
    storeDraft(draftName, next);
    reload();
  };

  const go = make("button", { type: "submit", className: "primary" });
  const saveOnly = button("Save", () => element.reportValidity() && send(false));
  const written = writtenOut(() => ({ name: draft.name || undefined, comparison: draft.saved?.id, spec: specOf(draft) }));
  const element = make(
    "form",
    { oninput: changed, onchange: changed, onpaste: changed },
    settingFields(draft, offers, known, forget),
    mapping,
    savingFields(draft),
    written.element,
    actions(go, saveOnly, button(draft.saved ? "Discard my changes" : "Start over", () => restart(null))),
  );
  element.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(go, () => (isReady() ? send(true) : inspectSides()));
  };
  // A browser cannot point at a field that is folded away.
  element.addEventListener("invalid", (event) => event.target instanceof Element && event.target.closest("details")?.toggleAttribute("open", true), true);
  /** @type {[string, string][]} */
  const scopes = [["one", "Two tables, queries or files"], ["all", "Two whole schemas or folders"]];
  const scope = radios("scope", scopes, isWhole ? "all" : "one", (chosen) => restart({ ...draft, spec: emptySpec(offers, chosen === "all"), choices: null }));
  fill(mapping, draft.choices && mappingTable(draft.choices));
  drawButtons();
  show(draft.saved ? `Edit ${draft.name}` : "New comparison", notes(warnings), scope, element);
  if (!isReady() && MAPPING_SETTINGS.concat(draft.saved ? ["source"] : []).some((name) => name in draft.spec)) attempt(inspectSides);
}
