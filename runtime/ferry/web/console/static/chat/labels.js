// The reader's words for how a call, a task, a decision or a check ended.
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { Badge } from "../widgets/notice.js";

export function outcomeOf(status) {
  const [tone, label] = {
    ok: ["good", t("OK")],
    done: ["good", t("Finished")],
    error: ["bad", t("Failed")],
    failed: ["bad", t("Failed")],
    denied: ["bad", t("Not run")],
    unknown: ["warn", t("Outcome unknown")],
    approved: ["good", t("Approved")],
    rejected: ["bad", t("Rejected")],
    expired: ["warn", t("Expired")],
    waiting: ["warn", t("Waiting")],
    undone: ["warn", t("Undone")],
    skipped: ["", t("Skipped")],
    running: ["", t("Running")],
    pending: ["", t("Not started")],
  }[status] ?? ["", status];
  return { tone, label };
}

export function Outcome({ status }) {
  const { tone, label } = outcomeOf(status);
  return html`<${Badge} tone=${tone}>${label}<//>`;
}
