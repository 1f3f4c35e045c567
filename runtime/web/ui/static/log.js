// Follows a growing log, and loads more of a long one in place. Only a few thousand lines are ever in the page.
import { page } from "./live.js";

const mostLines = 5000;
let queue = Promise.resolve();

const lines = (root) => [...root.querySelectorAll(".line")];
const atEnd = (log) => (log.classList.contains("tail") ? -log.scrollTop : log.scrollHeight - log.clientHeight - log.scrollTop) < 30;

// steady runs a change, and keeps a line where it is on the screen.
function steady(log, line, change) {
  const top = line?.getBoundingClientRect().top;
  change();
  if (line?.isConnected) log.scrollTop += line.getBoundingClientRect().top - top;
}

// link returns the link to what comes before or after a line.
function link(log, side, line) {
  const more = log.querySelector(`.more.${side}`);
  const query = new URLSearchParams({ try: log.dataset.try, [side]: line.id.slice(1) });
  const address = new URL(location.href);
  for (const name of ["index", "hook"]) if (address.searchParams.has(name)) query.set(name, address.searchParams.get(name));
  more.search = query;
  more.hidden = false;
}

async function part(log, query) {
  return (await page(`${log.dataset.part}&${new URLSearchParams(query)}`)).querySelector(".log");
}

async function earlier(log) {
  const [first] = lines(log);
  const fresh = await part(log, { before: first.id.slice(1), line: first.firstChild.textContent });
  steady(log, first, () => {
    log.querySelector(".before").replaceWith(fresh.querySelector(".before"), ...lines(fresh));
    const extra = lines(log).slice(mostLines);
    if (extra.length) link(log, "from", extra[0]);
    for (const line of extra) line.remove();
  });
}

// later reads on from the start of the last line, which may have grown.
async function later(log, following) {
  const last = lines(log).at(-1);
  const fresh = await part(log, last ? { from: last.id.slice(1), line: last.firstChild.textContent, ...(following && { follow: 1 }) } : {});
  const added = lines(fresh);
  const pinned = following && atEnd(log);
  log.toggleAttribute("data-growing", fresh.hasAttribute("data-growing"));
  if (added.length === 1 && last?.isEqualNode(added[0]) && following) return;
  if (!last || added[0]?.id !== last.id) {
    log.replaceChildren(...fresh.childNodes); // It grew by more than a window, so this is its end.
  } else {
    steady(log, last.previousElementSibling, () => {
      last.replaceWith(...added);
      log.querySelector(".from").replaceWith(fresh.querySelector(".from"));
      const all = lines(log);
      if (all.length > mostLines) link(log, "before", all.at(-mostLines));
      for (const line of all.slice(0, -mostLines)) line.remove();
    });
  }
  if (pinned) log.scrollTop = log.scrollHeight;
}

// One read at a time, since each starts from what the last left. One that fails is tried again by the next.
const inTurn = (read) => (queue = queue.then(read).catch(() => {}));

document.addEventListener("click", (event) => {
  const more = event.target.closest(".log[data-part] .more");
  if (!more || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const log = more.closest(".log");
  inTurn(() => (more.matches(".before") ? earlier(log) : later(log, false)));
});

// A reader who has scrolled up is left in peace, and catches up on coming back to the end.
async function follow() {
  const log = document.querySelector(".log[data-part][data-growing]");
  if (log && !document.hidden && atEnd(log) && log.querySelector(".from").hidden) await inTurn(() => later(log, true));
  setTimeout(follow, 400);
}
if (document.querySelector("main[data-events]")) follow();
