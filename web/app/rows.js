// Browsing, searching and downloading all the differing rows of a run, or of one cause.
import { ask, call, query } from "./api.js";
import { actions, attempt, button, faint, field, fill, form, make, save, table } from "./dom.js";
import { causeWords, counted, printable } from "./words.js";

const MAX_UNFOLDED_CHARACTERS = 200;

/**
 * A long value is folded, and the part from `start` on stays in sight.
 * @type {(text: string | null, start?: number) => HTMLElement}
 */
function value(text, start = 0) {
  if (!text) return make("i", {}, text === null ? "NULL" : "empty");
  if (text.length <= MAX_UNFOLDED_CHARACTERS) return make("bdi", { className: "cell" }, printable(text));
  const excerpt = `${start ? "…" : ""}${printable(text.slice(start, start + MAX_UNFOLDED_CHARACTERS / 2))}…`;
  return make("details", { className: "cell" }, make("summary", {}, excerpt), make("bdi", {}, printable(text)));
}

/** @type {(cell: Row["cells"][0], isChanged: boolean) => HTMLElement} */
function cellWords({ column, source, target }, isChanged) {
  let shared = 0;
  while (source && target && shared < source.length && source[shared] === target[shared]) shared += 1;
  const start = Math.max(shared - 30, 0);
  const values = isChanged ? [value(source, start), " → ", value(target, start)] : value(source ?? target);
  return make(isChanged ? "div" : "span", { className: isChanged ? "" : "pair" }, faint(printable(column)), " ", values);
}

/** @type {(row: Row) => Child[]} */
function rowCells({ status, key, cells }) {
  const keys = Object.entries(key).map(([name, text]) => make("span", { className: "pair" }, faint(printable(name)), " ", value(text)));
  return [keys, cells.map((cell) => cellWords(cell, status === "changed")), faint(status)];
}

/** @type {(job: Job, findings: Findings, parameters: URLSearchParams) => Child} */
export function rowsTab({ id }, { causes }, parameters) {
  const wanted = { table: parameters.get("table"), cause: parameters.get("cause"), search: parameters.get("search") };
  const cause = causes.find((own) => own.id === wanted.cause && own.table === wanted.table);
  const [search, status, list] = [make("input", { type: "search", id: "search", value: wanted.search ?? "" }), make("p", { role: "status" }), make("div")];
  /** @type {{ rows: Row[], next: string | null, asking: AbortController }} */
  let found = { rows: [], next: null, asking: new AbortController() };

  // A page can come back empty when the server has searched for long enough, and is then followed by another.
  const readMore = async () => {
    const [own, count] = [found, found.rows.length];
    status.textContent = "Searching…";
    do {
      /** @type {{ rows: Row[], next: string | null }} */
      const page = await ask(`diffs/${id}/rows${query({ ...wanted, cursor: own.next })}`, "GET", undefined, own.asking.signal);
      [own.rows, own.next] = [own.rows.concat(page.rows), page.next];
    } while (own.next && own.rows.length === count);
    const none = `None of ${cause ? "this cause's" : "the differing"} rows ${wanted.search ? "has that" : "is here"}. All of them were searched.`;
    status.textContent = own.rows.length ? `${own.next ? "The first " : ""}${counted(own.rows.length, "row")}` : none;
    fill(list, own.rows.length > 0 && table(["Key", "Cells", "Row"], own.rows.map(rowCells), "listing"));
    more.hidden = !own.next;
  };
  const start = () => {
    found.asking.abort();
    [found, wanted.search] = [{ rows: [], next: null, asking: new AbortController() }, search.value.trim()];
    history.replaceState(null, "", `#run/${id}/rows${query(wanted)}`);
    fill(list);
    return readMore().finally(() => status.textContent === "Searching…" && fill(status));
  };
  /** @type {(label: string, extension: string) => HTMLElement} */
  const download = (label, extension) =>
    button(label, async () => save(`rows-${wanted.cause ?? "all"}.${extension}`, await (await call(`diffs/${id}/rows.${extension}${query(wanted)}`)).blob()));
  const more = Object.assign(button("More rows", readMore), { hidden: true });
  attempt(start);
  const searching = form("Search", start, make("div", { className: "narrow" }, field("Words in the key or in a value", search)), download("Download as CSV", "csv"), download("Download as JSON Lines", "jsonl"));
  return [cause && make("p", {}, causeWords(cause)), searching, status, list, actions(more)];
}
