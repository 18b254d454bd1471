// Who is signed in, and the page that asks for a token.
import { reload } from "./api.js";
import { field, form, hint, make, show } from "./dom.js";

/** @type {{ subject: string, roles: Role[] }} */
export const session = { subject: "", roles: [] };

/** @type {(role: Role) => boolean} */
export const may = (role) => session.roles.includes(role);

export function signOut() {
  sessionStorage.clear();
  history.replaceState(null, "", "#");
}

export function showSignIn() {
  const token = make("input", { id: "token", type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const enter = () => {
    sessionStorage.token = token.value.trim();
    reload();
  };
  const help = hint("Run ", make("code", {}, "whydiff token --role run,accept"), " on the server, or get a token from your identity provider.");
  show("Sign in", make("div", { className: "narrow" }, form("Sign in", enter, [field("Token", token), help])));
  token.focus();
}
