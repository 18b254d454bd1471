// How often a saved comparison runs by itself.
import { field, make } from "./dom.js";
import { when } from "./words.js";

const INTERVALS = new Map([["15m", "Every 15 minutes"], ["1h", "Every hour"], ["6h", "Every 6 hours"], ["1d", "Every day"], ["7d", "Every week"]]);

/** @type {(every: string) => string} */
const intervalWords = (every) => INTERVALS.get(every) ?? `Every ${every}`;

/** @type {(comparison: Comparison) => string} */
export const scheduleWords = ({ schedule, next_run: next }) => (schedule && next ? `${intervalWords(schedule.every)}, next on ${when(next)}` : "Only when asked");

/** @type {(time: string) => string} */
const asLocal = (time) => new Date(Date.parse(time) - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/** @type {(draft: Draft) => HTMLElement} */
export function scheduleFields(draft) {
  const { every = "", from = null } = draft.schedule ?? {};
  const options = [...new Set([...INTERVALS.keys(), every])].filter(Boolean).map((own) => new Option(intervalWords(own), own));
  const interval = make("select", { id: "every", value: every }, new Option("Only when asked", ""), options);
  const first = make("input", { type: "datetime-local", value: from ? asLocal(from) : "", disabled: !every });
  const oninput = () => {
    first.disabled = !interval.value;
    draft.schedule = interval.value ? { every: interval.value, from: first.value ? new Date(first.value).toISOString() : null } : null;
  };
  return make("div", { className: "pair-row", oninput, onchange: oninput }, field("Run it", interval), field("Counting from (optional)", first));
}
