import { t } from "../core/translate.js";
import { html, useLayoutEffect, useRef, useState } from "../core/view.js";
import { IconButton } from "../widgets/icon.js";

const NEAR_END = 48;

/** Stays at its end as it grows, unless the reader has scrolled up. A change of `turn` takes them back there. */
export function Transcript({ turn, children }) {
  const scroller = useRef();
  const reader = useRef({ pinned: true, top: 0 }).current;
  const [away, setAway] = useState(false);

  function toEnd() {
    reader.pinned = true;
    scroller.current.scrollTop = scroller.current.scrollHeight;
    reader.top = scroller.current.scrollTop; // It may be less than before, which is no move of the reader's.
  }
  function locate() {
    const { scrollHeight, scrollTop, clientHeight } = scroller.current;
    // Only a move upwards unpins: text may have arrived between our own scrolling and this event.
    reader.pinned = scrollHeight - scrollTop - clientHeight < NEAR_END || (reader.pinned && scrollTop >= reader.top);
    reader.top = scrollTop;
    setAway(!reader.pinned);
  }
  useLayoutEffect(toEnd, [turn]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => (reader.pinned ? toEnd() : locate()));
    observer.observe(scroller.current);
    observer.observe(scroller.current.firstElementChild);
    return () => observer.disconnect();
  }, []);

  // Opening a folded step must not scroll it out of sight.
  function onClick({ target }) {
    if (target.closest("summary")) reader.pinned = false;
    else if (target.closest(".approval button")) Object.assign(reader, { pinned: true, top: scroller.current.scrollTop });
  }
  return html`
    <div class="scroll" ref=${scroller} role="log" aria-label=${t("Conversation")} tabindex="0" onScroll=${locate} onClick=${onClick}>
      <div class="transcript">${children}</div>
    </div>
    ${away && html`<div class="to-end"><${IconButton} icon="down" label=${t("Go to the latest")} onClick=${toEnd} /></div>`}
  `;
}
