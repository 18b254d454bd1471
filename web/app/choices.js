// The key and the mapping that a person chooses: from an outline to choices, and from choices to settings.

export const MAPPING_SETTINGS = ["key", "no_key", "map", "no_auto_map", "columns", "exclude", "exclude_audit"];
/** These turn off the server's defaults that leave columns out. */
const OVERRIDES = { columns: [], exclude: [], exclude_audit: false };

/**
 * With `isFirst`, columns that look like audit columns start unticked. `defaults` are the settings that the server gives.
 * @type {(outline: Outline, isFirst: boolean, defaults: string[]) => Choices}
 */
export function choicesOf(outline, isFirst, defaults) {
  const partners = new Map(outline.pairs.map((pair) => [pair.source, pair.target]));
  const [key, compared] = [outline.key, outline.compared].map((pairs) => new Set(pairs.map((pair) => pair.source)));
  const columns = outline.columns.source.map(({ name }) => {
    const isWanted = partners.has(name) ? compared.has(name) || key.has(name) : !outline.excluded.includes(name);
    const isTicked = isWanted && !(isFirst && outline.proposed_exclusions.includes(name));
    return { name, partner: partners.get(name) ?? "", isKey: key.has(name), isTicked };
  });
  const choices = { outline, columns, untickedTargets: [], defaults };
  return { ...choices, untickedTargets: loneTargets(choices).filter((name) => outline.excluded.includes(name)) };
}

/** @type {(choices: Choices) => string[]} */
export function loneTargets({ outline, columns }) {
  const taken = new Set(columns.map((column) => column.partner));
  return outline.columns.target.map(({ name }) => name).filter((name) => !taken.has(name));
}

/**
 * The side whose connection leaves the column out, if one does.
 * @type {(choices: Choices, column: ColumnChoice) => SideName | null}
 */
export function lockingSide({ outline }, { name, partner }) {
  return outline.locked.source.includes(name) ? "source" : outline.locked.target.includes(partner) ? "target" : null;
}

/** @type {(choices: Choices) => Record<string, unknown>} */
export function settingsOf(choices) {
  const { outline, columns, untickedTargets } = choices;
  const proposed = new Map(outline.pairs.map((pair) => [pair.source, pair.target]));
  const targets = new Set(outline.columns.target.map(({ name }) => name.toLowerCase()));
  /** @type {(column: ColumnChoice) => boolean} */
  const needsPair = ({ name, partner }) => (partner ? partner !== name || proposed.get(name) !== name : proposed.has(name) || targets.has(name.toLowerCase()));
  const key = columns.filter((column) => column.isKey).map((column) => column.name);
  const pairs = columns.filter(needsPair).map((column) => [column.name, column.partner]);
  const exclude = [
    ...columns.filter((column) => !column.isTicked && !column.isKey && !lockingSide(choices, column)).map((column) => column.name),
    ...loneTargets(choices).filter((name) => untickedTargets.includes(name) && !outline.locked.target.includes(name)),
  ];
  const overrides = Object.fromEntries(Object.entries(OVERRIDES).filter(([name]) => choices.defaults.includes(name)));
  return { ...overrides, ...(key.length ? { key } : { no_key: true }), ...(pairs.length && { map: Object.fromEntries(pairs) }), ...(exclude.length && { exclude }), no_auto_map: true };
}

/**
 * Holds the server's reading of the settings against the choices. Returns the first column on which they disagree.
 * @type {(choices: Choices, read: Outline) => string | undefined}
 */
export function misreadColumn(choices, read) {
  const compared = new Map(read.compared.map((pair) => [pair.source, pair.target]));
  /** @type {(column: ColumnChoice) => boolean} */
  const isMisread = (column) => {
    const isWanted = column.isTicked && !lockingSide(choices, column);
    return isWanted !== (column.partner ? compared.get(column.name) === column.partner : read.unpaired.source.includes(column.name));
  };
  /** @type {(name: string) => boolean} */
  const isLost = (name) => !choices.untickedTargets.includes(name) && !read.locked.target.includes(name) && !read.unpaired.target.includes(name);
  return choices.columns.find((column) => !column.isKey && isMisread(column))?.name ?? loneTargets(choices).find(isLost);
}
