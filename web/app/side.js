// The fields of one side: where it is, and its table, query, file, schema or folder.
import { ask, query } from "./api.js";
import { field, fill, hint, make, radios } from "./dom.js";

const FILES = "";
/** No table's name starts like this, or has a second line. */
const QUERY = /^\s*(--|\/\*|\(|(select|with|values|from)\s)|\S\s*\n\s*\S/i;

/** @type {Record<keyof Side, string>} */
const LABELS = { connection: "From", table: "Table", query: "Query", file: "File", schema: "Schema", folder: "Folder" };

/** @type {(side: Side) => keyof Side} */
const kindOf = (side) => /** @type {const} */ (["query", "file", "schema", "folder"]).find((kind) => kind in side) ?? "table";

/** @type {(connection: string | undefined, isWhole: boolean) => Side} */
export function emptySide(connection, isWhole) {
  return connection ? { connection, [isWhole ? "schema" : "table"]: "" } : { [isWhole ? "folder" : "file"]: "" };
}

/** @type {(files: string[]) => string[]} */
const foldersOf = (files) => [...new Set(files.map((file) => file.replace(/\/?[^/]*$/, "") || "."))];

/**
 * Lists the tables of the schema that is being typed. A connection that is slow or down holds up nothing else.
 * @type {(connection: string, list: HTMLElement, status: HTMLElement) => (typed: string) => Promise<void>}
 */
function tableLister(connection, list, status) {
  /** @type {string | null} */
  let listed = null;
  let asking = new AbortController();
  return async (typed) => {
    const schema = typed.match(/^"?([^.]*?)"?\.[^.]*$/)?.[1] ?? "";
    if (schema === listed) return;
    asking.abort();
    [listed, asking, status.textContent] = [schema, new AbortController(), "Listing the tables…"];
    try {
      /** @type {{ tables: string[] }} */
      const { tables } = await ask(`connections/${encodeURIComponent(connection)}/tables${query({ schema })}`, "GET", undefined, asking.signal);
      fill(list, tables.map((name) => new Option(name)));
      status.textContent = "For the tables of another schema, type its name and a dot.";
    } catch (error) {
      if (error instanceof Error && error.name !== "AbortError") status.textContent = `The tables cannot be listed: ${error.message}`;
    }
  };
}

/**
 * `set` takes the side whenever it changes.
 * @type {(name: SideName, first: Side, offers: Offers, set: (side: Side) => void) => HTMLElement}
 */
export function sideFields(name, first, { connections, files }, set) {
  let side = first;
  const [kinds, relation] = [make("div"), make("div")];
  /** @type {(next: Side) => void} */
  const replace = (next) => {
    set((side = next));
    fill(relation, relationFields());
  };
  /** @type {(sql: string) => void} */
  const becomeQuery = (sql) => {
    replace({ connection: side.connection, query: sql });
    fill(kinds, kindChoice());
    relation.querySelector("textarea")?.focus();
  };

  function kindChoice() {
    const kind = kindOf(side);
    /** @type {(chosen: string) => void} */
    const choose = (chosen) => replace({ connection: side.connection, [chosen]: "" });
    return (kind === "table" || kind === "query") && radios(`${name}-kind`, [["table", "A table"], ["query", "A query"]], kind, choose);
  }

  function relationFields() {
    const [kind, list, status] = [kindOf(side), make("datalist", { id: `${name}-choices` }), hint()];
    const control = kind === "query" ? make("textarea", { rows: 8 }) : make("input", { autocomplete: "off" });
    Object.assign(control, { id: name, required: true, spellcheck: false, value: side[kind] });
    control.setAttribute("list", list.id);
    const listTables = kind === "table" && tableLister(side.connection ?? "", list, status);
    control.oninput = () => {
      if (listTables && QUERY.test(control.value)) return becomeQuery(control.value);
      set((side = { ...side, [kind]: kind === "query" ? control.value : control.value.trim() }));
      if (listTables) listTables(control.value);
    };
    // A field of one line would join the lines, and a comment would then swallow the rest.
    control.onpaste = (event) => {
      const pasted = event.clipboardData?.getData("text") ?? "";
      if (!listTables || !QUERY.test(pasted)) return;
      event.preventDefault();
      becomeQuery(pasted);
    };
    if (listTables) listTables(control.value);
    else if (!side.connection) fill(list, (kind === "file" ? files : foldersOf(files)).map((path) => new Option(path)));
    return [field(LABELS[kind], control), list, status];
  }

  const options = connections.map((own) => new Option(`${own.name} (${own.engine})`, own.name));
  const place = make("select", { id: `${name}-place`, value: side.connection ?? FILES }, options, files.length > 0 && new Option("Files", FILES));
  place.onchange = () => {
    const isWhole = ["schema", "folder"].includes(kindOf(side));
    replace(place.value && side.connection ? { ...side, connection: place.value } : emptySide(place.value, isWhole));
    fill(kinds, kindChoice());
  };
  fill(kinds, kindChoice());
  fill(relation, relationFields());
  return make("div", {}, field(LABELS.connection, place), kinds, relation);
}
