// The fields of a comparison's other settings: filters, expressions, tolerances, and the rest by name.
import { MAPPING_SETTINGS } from "./choices.js";
import { button, field, hint, make } from "./dom.js";
import { setSetting } from "./draft.js";
import { isOfSchemas } from "./words.js";

/** @typedef {[string, string]} Pair */
/** @typedef {{ noun: string, labels: Pair, controls: () => [Control, Control], about?: (name: string) => string }} PairKind */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

const WITH_OWN_FIELDS = ["source", "target", "where", "source_where", "target_where", "source_expr", "target_expr", "tolerance", "tables", "skip", "sampled_distributions"];

/** SQL always gets a field of several lines, in which a comment ends with its line. */
const sqlControl = () => make("textarea", { rows: 2, spellcheck: false });

/** @type {(draft: Draft, name: string, label: string) => HTMLElement} */
export function filterField(draft, name, label) {
  const control = Object.assign(sqlControl(), { id: name, value: draft.spec[name] ?? "" });
  control.oninput = () => setSetting(draft, name, control.value);
  return field(label, control);
}

/** @type {(text: string) => string[]} */
const commaList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

/** @type {(draft: Draft, name: string, label: string) => HTMLElement} */
export function listField(draft, name, label) {
  const control = make("input", { id: name, value: [draft.spec[name] ?? []].flat().join(", ") });
  control.oninput = () => setSetting(draft, name, commaList(control.value));
  return field(label, control);
}

/**
 * Rows of a name and a value, to which more can be added.
 * @type {(kind: PairKind, first: Pair[], set: (pairs: Pair[]) => void) => HTMLElement}
 */
function pairList({ noun, labels, controls, about }, first, set) {
  /** @type {[Control, Control][]} */
  let rows = [];
  const changed = () => {
    for (const [name] of rows) name.setCustomValidity(name.value && rows.filter(([other]) => other.value === name.value).length > 1 ? "This is given twice." : "");
    set(rows.filter(([name, value]) => name.value || value.value).map(([name, value]) => [name.value.trim(), value.value]));
  };
  /** @type {(pair: Pair) => Control} */
  const add = (pair) => {
    const [row, explanation] = [controls(), hint(about?.(pair[0]))];
    [row[0].value, row[1].value] = pair;
    const remove = button("Remove", () => {
      rows = rows.filter((other) => other !== row);
      changed();
      element.dispatchEvent(new Event("change", { bubbles: true }));
      element.remove();
      adder.focus();
    });
    const element = make("div", { className: "pair-row" }, field(labels[0], row[0]), field(labels[1], row[1]), remove, about && explanation);
    element.oninput = () => {
      explanation.textContent = about?.(row[0].value) ?? "";
      changed();
    };
    rows.push(row);
    adder.parentElement?.before(element);
    return row[0];
  };
  const adder = button(`Add ${noun}`, () => add(["", ""]).focus());
  const list = make("div", {}, make("p", {}, adder));
  first.forEach(add);
  return list;
}

/** @type {(draft: Draft, side: SideName, changed: () => void) => HTMLElement} */
export function expressionFields(draft, side, changed) {
  /** @type {PairKind} */
  const kind = {
    noun: `an expression to the ${side}`,
    labels: ["Column", "SQL in its place"],
    controls: () => [make("input", { required: true }), Object.assign(sqlControl(), { required: true })],
  };
  return pairList(kind, Object.entries(draft.spec[`${side}_expr`] ?? {}), (pairs) => {
    changed();
    setSetting(draft, `${side}_expr`, Object.fromEntries(pairs));
  });
}

/** @type {(draft: Draft) => HTMLElement} */
export function toleranceFields(draft) {
  const written = draft.spec.tolerance ?? [];
  const texts = Array.isArray(written) ? written : typeof written === "object" ? Object.entries(written).map((pair) => pair.join("=")) : [written];
  /** @type {(text: string) => Pair} */
  const split = (text) => [text.slice(0, Math.max(text.lastIndexOf("="), 0)), text.slice(text.lastIndexOf("=") + 1)];
  /** @type {PairKind} */
  const kind = {
    noun: "a tolerance",
    labels: ["Column", "Tolerance"],
    controls: () => [make("input", { placeholder: "Every column that it fits" }), make("input", { required: true, placeholder: "0.01, 0.1% or 2s" })],
  };
  /** @type {(pair: Pair) => string} */
  const joined = ([column, amount]) => (column ? `${column}=${amount.trim()}` : amount.trim());
  return pairList(kind, texts.map(String).map(split), (pairs) => setSetting(draft, "tolerance", pairs.map(joined)));
}

/**
 * The settings that callers may give, from the server's own description. A file's options have a dot in their name.
 * @type {() => Promise<Map<string, SettingSchema>>}
 */
export async function knownSettings() {
  /** @type {{ components: { schemas: Record<string, Required<SettingSchema>> } }} */
  const { components } = await (await fetch("openapi.json")).json();
  /** @type {(entry: [string, SettingSchema]) => [string, SettingSchema][]} */
  const flattened = ([name, schema]) =>
    name.endsWith("_file") ? Object.entries(components.schemas.FileOptions.properties).map(([own, part]) => [`${name}.${own}`, part]) : [[name, schema]];
  return new Map(Object.entries(components.schemas.Spec.properties).flatMap(flattened));
}

/**
 * Text that does not fit the setting's type is left as it is, for the server to refuse.
 * @type {(text: string, schema?: SettingSchema) => unknown}
 */
function typed(text, schema) {
  const types = [schema?.type].flat();
  if (types.includes("array")) return commaList(text);
  if (types.includes("object")) return Object.fromEntries(commaList(text).map((pair) => pair.split("=")));
  const isPlain = (types.includes("boolean") && /^(true|false)$/.test(text)) || (types.includes("integer") && /^(0|[1-9]\d*)$/.test(text));
  return isPlain ? JSON.parse(text) : text;
}

/** @type {(value: unknown) => string} */
const asText = (value) => (Array.isArray(value) || typeof value !== "object" ? [value].flat() : Object.entries(value ?? {}).map((pair) => pair.join("="))).join(", ");

/** @type {(draft: Draft, known: Map<string, SettingSchema>, changed: () => void) => HTMLElement} */
export function otherFields(draft, known, changed) {
  const hidden = isOfSchemas(draft.spec) ? WITH_OWN_FIELDS : [...WITH_OWN_FIELDS, ...MAPPING_SETTINGS];
  const names = [...known.keys()].filter((name) => !hidden.includes(name));
  /** @type {(name: string) => unknown} */
  const valueOf = (name) => name.split(".").reduce((within, part) => Object(within)[part], /** @type {unknown} */ (draft.spec));
  /** @type {PairKind} */
  const kind = {
    noun: "another setting",
    labels: ["Setting", "Value"],
    controls: () => [make("select", { required: true }, new Option(""), names.map((name) => new Option(name))), make("input", { required: true })],
    about: (name) => `${known.get(name)?.description ?? ""}${[known.get(name)?.type].flat().includes("boolean") ? " (true or false)" : ""}`,
  };
  return pairList(kind, names.filter((name) => (valueOf(name) ?? null) !== null).map((name) => [name, asText(valueOf(name))]), (pairs) => {
    changed();
    for (const name of names) delete draft.spec[name.split(".")[0]];
    for (const [name, text] of pairs.filter(([name]) => name)) {
      const [[setting, option], value] = [name.split("."), typed(text, known.get(name))];
      draft.spec[setting] = option ? { ...Object(draft.spec[setting]), [option]: value } : value;
    }
  });
}
