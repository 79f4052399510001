// Signing in at the company's OIDC provider, which sends the browser back to this page with its answer in the query.
import { api, me } from "../core/api.js";
import { go } from "../core/route.js";
import { t } from "../core/translate.js";

const PLACE = "ferry.place-before-sign-in";

let answer = new URLSearchParams(location.search);
// The code stays out of the browser's history.
if (answer.has("state") || answer.has("error")) history.replaceState(null, "", location.pathname + location.hash);
else answer = null;

export async function leaveForProvider() {
  const { url, returns_to } = await api.post("oidc");
  // The cookie that ties the sign-in to this browser is good only under the name that it comes back to.
  if (new URL(returns_to).origin !== location.origin) return location.assign(returns_to + location.hash);
  sessionStorage.setItem(PLACE, location.hash);
  location.assign(url);
}

/** Does nothing unless the page was loaded with the provider's answer, and then only once. */
export async function returnFromProvider() {
  const given = answer;
  answer = null;
  if (!given) return null;
  // Anyone can write a link with an error in it, so only a plain code is shown.
  const code = /^[a-z_]{1,40}$/.test(given.get("error") ?? "") ? given.get("error") : "?";
  if (!given.has("code")) throw new Error(t("The company's sign-on did not let you in ({code}). Try again, or ask an admin.", { code }));
  const user = await api.post("oidc-session", { code: given.get("code"), state: given.get("state") });
  go(sessionStorage.getItem(PLACE) || "#/", { replace: true });
  me.set(user);
  return null;
}
