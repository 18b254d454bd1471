// The buttons that copy SQL and commands. Unlike navigator.clipboard, execCommand also works in a frame and without TLS.
/* global all */

for (const button of all("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const bytes = Uint8Array.from(atob(button.dataset.copy ?? ""), (byte) => byte.charCodeAt(0));
    /** @type {(event: ClipboardEvent) => void} */
    const fill = (event) => {
      event.clipboardData?.setData("text/plain", new TextDecoder().decode(bytes));
      event.preventDefault();
    };
    getSelection()?.selectAllChildren(button.previousElementSibling ?? button);
    document.addEventListener("copy", fill);
    button.textContent = document.execCommand("copy") ? "Copied" : "Cannot copy";
    document.removeEventListener("copy", fill);
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
