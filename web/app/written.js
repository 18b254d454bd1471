// A comparison as TOML and as a command.
import { ask } from "./api.js";
import { button, fill, hint, make, notes } from "./dom.js";

/** @type {(label: string, text: string) => Child} */
function copyable(label, text) {
  const block = make("pre", { tabIndex: 0 }, text);
  // Unlike navigator.clipboard, this also works without TLS.
  const copy = button("Copy", () => {
    getSelection()?.selectAllChildren(block);
    copy.textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
  }, "copy");
  return [hint(label, " ", copy), block];
}

/**
 * `refresh` must be called when what `read` gives has changed.
 * @type {(read: () => { name?: string, comparison?: string, spec: Spec }) => { element: HTMLElement, refresh: () => Promise<void> }}
 */
export function writtenOut(read) {
  const body = make("div");
  let asking = new AbortController();
  const refresh = async () => {
    asking.abort();
    asking = new AbortController();
    if (!element.open) return;
    try {
      /** @type {{ toml: string, command: string, stands_alone: boolean, notes: string[] }} */
      const { toml, command, stands_alone: standsAlone, notes: remarks } = await ask("written", "POST", read(), asking.signal);
      const where = standsAlone ? "To run beside the server's whydiff.toml" : "To run once the TOML is in that file";
      fill(body, copyable("For whydiff.toml", toml), copyable(where, command), notes(remarks));
    } catch (error) {
      if (error instanceof Error && error.name !== "AbortError") fill(body, hint(error.message));
    }
  };
  const element = make("details", { ontoggle: refresh }, make("summary", {}, "As TOML, and as a command"), body);
  return { element, refresh };
}
