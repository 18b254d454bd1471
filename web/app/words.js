// The wording that several pages share.
import { faint, make, tag } from "./dom.js";

/** @type {SideName[]} */
export const SIDES = ["source", "target"];
const MAX_SQL_CHARACTERS = 90;

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @type {(text: string) => string} */
export const arrows = (text) => text.replaceAll(" -> ", " → ");
/** @type {(time: string) => string} */
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
/** @type {(job: Job) => HTMLElement} */
export const result = (job) => tag(job.verdict ?? job.status);
/** @type {(spec: Spec) => boolean} */
export const isOfSchemas = (spec) => "schema" in spec.source || "folder" in spec.source;

/**
 * Spells out each character that is invisible, or that reorders its neighbours.
 * @type {(text: string) => string}
 */
export const printable = (text) =>
  text.replace(/[\p{Cc}\p{Cf}\u00a0\u2028\u2029]/gu, (character) => (character === "\n" ? "↵\n" : `\\u{${character.codePointAt(0)?.toString(16)}}`));

/**
 * SQL on one line. Queries often differ only in their last clause, so the end of a long one is kept too.
 * @type {(sql: string) => string}
 */
function inBrief(sql) {
  const line = printable(sql.trim().replace(/\s+/g, " "));
  return line.length > MAX_SQL_CHARACTERS ? `${line.slice(0, MAX_SQL_CHARACTERS / 2)} … ${line.slice(-MAX_SQL_CHARACTERS / 2)}` : line;
}

/** @type {(side: Side) => string} */
function sideWords({ connection, table, query, schema, file, folder }) {
  const name = inBrief(table ?? query ?? file ?? (schema === undefined ? `all of ${folder}` : `all of ${schema}`));
  return connection ? `${name} (${connection})` : name;
}

/** @type {(spec: Spec) => string} */
export const sidesWords = (spec) => SIDES.map((side) => sideWords(spec[side])).join(" → ");

/**
 * The settings by which runs of the same sides most often differ.
 * @type {(spec: Spec) => Child}
 */
export function settingsWords(spec) {
  const names = ["where", "source_where", "target_where", "tolerance", "exclude", "tables", "skip"];
  /** @type {(value: unknown) => string} */
  const text = (value) => (Array.isArray(value) ? value.join(", ") : typeof value === "object" ? JSON.stringify(value) : String(value));
  const given = names.filter((name) => spec[name] && text(spec[name]));
  return given.length > 0 && make("div", { className: "hint" }, given.map((name) => `${name.replace("_", " ")} ${inBrief(text(spec[name]))}`).join("; "));
}

/** @type {(job: Job) => Child} */
export function changesWords({ changes }) {
  const counts = Object.entries(changes ?? {}).filter(([, count]) => count > 0);
  return counts.map(([change, count]) => [" ", tag(`${count} ${change}`, change)]);
}

/** @type {(cause: Cause) => Child} */
export function causeWords({ label, urgency, table, summary, rows, rows_before: before, estimated, change }) {
  const isPast = change === "gone" || change === "accepted";
  const count = rows !== null && `${isPast ? "had " : ""}${estimated ? "about " : ""}${counted(rows, "row")}`;
  const was = !isPast && typeof before === "number" && before !== rows && `, from ${before.toLocaleString("en")}`;
  const words = make("span", { className: "words" }, printable(summary));
  return [change && [tag(change), " "], tag(label, `urgency-${urgency}`), " ", table && [make("b", {}, printable(table)), ": "], words, " ", faint(count, was)];
}
