// Keeps a page current: the server says when something changed, and the page is fetched again.
import { morph } from "./morph.js";
import { waitUntilIdle } from "./selection.js";

const main = document.querySelector("main[data-events]");
const offline = document.querySelector(".offline");
let source, busy, stale;

// Reloading would discard what was typed in a form. Submitting that form asks for the login instead.
let hasEditedForm = false;
document.addEventListener("input", ({ target }) => (hasEditedForm ||= target.form?.method === "post"));

// page fetches a URL as a document. If the session has ended, the browser goes to the login.
// shownTry spares the server reading a log that is already here.
export async function page(url, shownTry = 0) {
  const reply = await fetch(url, { headers: { "Dagc-Refresh": shownTry } });
  if (reply.redirected && new URL(reply.url).pathname === "/login" && !hasEditedForm) location.reload();
  if (!reply.ok || reply.redirected) throw new Error(reply.statusText);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

async function refresh() {
  stale = true;
  if (busy) return;
  for (busy = true; stale; ) {
    stale = false;
    let began = performance.now();
    try {
      const fresh = await page(location.href, main.querySelector(".log")?.dataset.try);
      const fetched = performance.now();
      await waitUntilIdle();
      began += performance.now() - fetched;
      morph(main, fresh.querySelector("main"));
      document.dispatchEvent(new Event("refreshed"));
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
    // A page that is costly to make is asked for less often.
    await new Promise((resume) => setTimeout(resume, 3 * (performance.now() - began)));
  }
  busy = false;
}

// A browser opens few connections to one host, so a hidden tab gives its own up.
function connect() {
  source?.close();
  if (document.hidden) return;
  const mine = (source = new EventSource(main.dataset.events));
  mine.onmessage = refresh;
  mine.onerror = () => {
    refresh();
    if (mine.readyState === EventSource.CLOSED) setTimeout(() => source === mine && connect(), 3000);
  };
}

if (main) {
  document.addEventListener("visibilitychange", connect);
  connect();
}
