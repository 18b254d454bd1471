// The web app's start: it shows the page that the address names.
import { ask, startView } from "./app/api.js";
import { showComparison } from "./app/comparison.js";
import { showComparisons } from "./app/comparisons.js";
import { attempt, byId, make, show } from "./app/dom.js";
import { showCopy, showEdit, showNew } from "./app/form.js";
import { showRun } from "./app/run.js";
import { showRuns } from "./app/runs.js";
import { session, showSignIn, signOut } from "./app/sign-in.js";

/** @type {Map<string, (id: string, rest: string) => Promise<void>>} */
const PAGES = new Map([
  ["new", showNew],
  ["copy", showCopy],
  ["edit", showEdit],
  ["run", showRun],
  ["runs", showRuns],
  ["saved", (id) => (id ? showComparison(id) : showComparisons())],
]);

async function route() {
  startView();
  if (location.hash === "#out") signOut();
  byId("links").hidden = !sessionStorage.token;
  if (!sessionStorage.token) return showSignIn();
  show("whydiff", make("p", { className: "faint" }, "Loading…"));
  const [name, id = "", ...rest] = location.hash.slice(1).split("/");
  try {
    Object.assign(session, await ask("session"));
    byId("out").textContent = `Sign out ${session.subject}`;
    await (PAGES.get(name) ?? (session.roles.includes("run") ? showNew : showRuns))(encodeURIComponent(id), rest.join("/"));
  } catch (error) {
    if (!(error instanceof Error) || error.name === "AbortError") return;
    show("This page cannot be shown", make("pre", { role: "alert" }, error.message), make("a", { href: "#runs" }, "Past runs"));
  }
}

addEventListener("hashchange", () => attempt(route));
attempt(route);
