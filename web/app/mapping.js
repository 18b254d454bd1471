// The table in which a person confirms the key, and which column is compared with which.
import { lockingSide, loneTargets } from "./choices.js";
import { faint, fill, make, notes, table } from "./dom.js";

/** @type {(label: string, name: string, checked: boolean, set: (checked: boolean) => void) => [HTMLElement, HTMLInputElement]} */
function box(label, name, checked, set) {
  const input = make("input", { type: "checkbox", checked, ariaLabel: `${label}: ${name}`, onchange: () => set(input.checked) });
  return [make("label", {}, input, make("span", { className: "on-phone" }, ` ${label}`)), input];
}

/** @type {(side: SideName) => string} */
const lockedWords = (side) => `The ${side}'s connection always leaves it out`;

/** @type {(choices: Choices, column: ColumnChoice) => string} */
function remarkOn(choices, column) {
  const side = lockingSide(choices, column);
  if (side && !column.isKey) return lockedWords(side);
  if (!column.partner) return column.isTicked ? "Only in the source, which counts as a difference" : "Only in the source, and left out";
  if (choices.outline.proposed_exclusions.includes(column.name)) return "It looks like an audit column";
  return column.partner === column.name ? "" : "Paired under another name";
}

/**
 * A list of every target for each of a thousand columns would be slow, so it is filled when it is first used.
 * @type {(choices: Choices, column: ColumnChoice, changed: () => void) => HTMLSelectElement}
 */
function partnerList({ outline }, column, changed) {
  const all = outline.columns.target;
  const list = make("select", { ariaLabel: `Target column for ${column.name}` });
  /** @type {(targets: typeof all) => void} */
  const offer = (targets) => {
    fill(list, new Option("No partner", ""), targets.map((own) => new Option(`${own.name} (${own.type})`, own.name)));
    list.value = column.partner;
  };
  offer(all.length > 100 ? all.filter((own) => own.name === column.partner) : all);
  list.onfocus = () => list.length > all.length || offer(all);
  list.onchange = () => {
    column.partner = list.value;
    changed();
  };
  return list;
}

/** @type {(choices: Choices, column: ColumnChoice, index: number, changed: () => void) => { cells: Child[], update: () => void }} */
function sourceRow(choices, column, index, changed) {
  /** @type {(property: "isKey" | "isTicked") => (checked: boolean) => void} */
  const setter = (property) => (checked) => {
    column[property] = checked;
    changed();
  };
  const [keyCell] = box("Key", column.name, column.isKey, setter("isKey"));
  const [comparedCell, compared] = box("Compare", column.name, column.isTicked, setter("isTicked"));
  const [partner, remark] = [partnerList(choices, column, changed), faint()];
  const update = () => {
    compared.disabled = column.isKey || lockingSide(choices, column) !== null;
    compared.checked = column.isKey || (column.isTicked && !compared.disabled);
    remark.textContent = remarkOn(choices, column);
    const rival = column.partner && choices.columns.find((other) => other !== column && other.partner === column.partner);
    const isLoneKey = column.isKey && !column.partner;
    partner.setCustomValidity(rival ? `${rival.name} has this partner too.` : isLoneKey ? "A column of the key needs a partner." : "");
  };
  return { cells: [keyCell, comparedCell, [column.name, " ", faint(choices.outline.columns.source[index].type)], partner, remark], update };
}

/** @type {(choices: Choices, name: string) => HTMLElement} */
function loneTarget(choices, name) {
  const isLocked = choices.outline.locked.target.includes(name);
  const onchange = () => {
    choices.untickedTargets = [...choices.untickedTargets.filter((own) => own !== name), ...(input.checked ? [] : [name])];
  };
  const checked = !isLocked && !choices.untickedTargets.includes(name);
  const input = make("input", { type: "checkbox", checked, disabled: isLocked, ariaLabel: `Only in the target: ${name}`, onchange });
  return make("label", {}, input, ` ${name} `, isLocked && faint(lockedWords("target")));
}

/** @type {(choices: Choices) => Child} */
export function mappingTable(choices) {
  const { outline } = choices;
  const lone = make("div");
  const update = () => {
    rows.forEach((row) => row.update());
    const boxes = loneTargets(choices).map((name) => loneTarget(choices, name));
    const words = "These columns are only in the target. Each that is ticked counts as a difference.";
    fill(lone, boxes.length > 0 && [make("p", {}, words), make("div", { className: "options" }, boxes)]);
  };
  const rows = choices.columns.map((column, index) => sourceRow(choices, column, index, update));
  update();
  return [
    make("h2", { tabIndex: -1 }, "Confirm the key and the mapping"),
    make("p", {}, outline.key.length ? `The key is ${outline.key_origin}.` : "No key was found. Without one, rows are compared whole."),
    notes(outline.warnings),
    table(["Key", "Compare", "Source column", "Target column", ""], rows.map((row) => row.cells), "mapping"),
    lone,
  ];
}
