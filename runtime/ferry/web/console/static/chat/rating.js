// Marking an answer good or bad.
import { api, url } from "../core/api.js";
import { listVersion } from "../core/pulse.js";
import { useLoaded } from "../core/requests.js";
import { t } from "../core/translate.js";
import { html } from "../core/view.js";
import { openForm } from "../widgets/dialog.js";
import { Field } from "../widgets/form.js";
import { IconButton } from "../widgets/icon.js";
import { toast } from "../widgets/notice.js";

export function useRatings(id) {
  const path = url`conversations/${id}/ratings`;
  const loaded = useLoaded(async () => (id ? api.get(path) : []), [listVersion.use()]);
  return {
    of: (task) => loaded.value?.find((rating) => rating.task === task),
    give: (task, opinion) => api.put(`${path}/${task}`, opinion).then(loaded.reload),
    withdraw: (task) => api.delete(`${path}/${task}`).then(loaded.reload),
  };
}

export function RatingButtons({ ratings, task }) {
  const good = ratings.of(task)?.good;
  const withdraw = () => ratings.withdraw(task).catch(toast);
  const praise = () => ratings.give(task, { good: true }).catch(toast);
  const complain = () =>
    openForm(
      { title: t("Bad answer"), submit: t("Tell the admins"), action: ({ comment }) => ratings.give(task, { good: false, comment }) },
      html`<${Field} as="textarea" rows="3" name="comment" maxlength="2000" label=${t("What was wrong? You may leave this empty.")} hint=${t("Admins see this, and can read the conversation.")} />`,
    );
  // The second click of a double click would take the first back.
  const once = (action) => (event) => event.detail > 1 || action();
  return html`
    <${IconButton} icon="good" label=${t("Good answer")} aria-pressed=${good === true} onClick=${once(good === true ? withdraw : praise)} />
    <${IconButton} icon="bad" label=${t("Bad answer")} aria-pressed=${good === false} onClick=${once(good === false ? withdraw : complain)} />
  `;
}
