const FOCUSABLE = "a[href], button:not(:disabled), input:not([hidden]), select, textarea";
const WATCH_MS = 5000;

/** If `element` goes soon, as a deleted row's button does, the focus moves to the row beside it and not to the page's top. */
export function keepFocusNear(element) {
  const row = element.closest("li, tr, .card, .schedule");
  const places = [row?.nextElementSibling, row?.previousElementSibling];
  for (let around = element.parentElement; around; around = around.parentElement) places.push(around);
  const observer = new MutationObserver(() => {
    if (element.isConnected) return;
    observer.disconnect();
    if (document.activeElement !== document.body) return;
    places.map((place) => place?.isConnected && place.querySelector(FOCUSABLE)).find(Boolean)?.focus();
  });
  observer.observe(document.body, { childList: true, subtree: true });
  setTimeout(() => observer.disconnect(), WATCH_MS);
}
