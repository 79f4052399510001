// Counts the schedules that need their user.
import { listVersion } from "../core/pulse.js";
import { useGet } from "../core/requests.js";
import { route } from "../core/route.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Badge } from "../widgets/notice.js";

/** A run is a conversation, so the list of those changes with it. */
export function Attention() {
  const latest = useGet("schedules", listVersion.use(), route.use()).value?.flatMap(({ runs }) => runs.slice(0, 1));
  const count = latest?.filter(({ status }) => status === "waiting" || status === "failed").length;
  return count ? html`<small><${Badge} tone="warn">${t("{count} to look at", { count })}<//></small>` : null;
}
