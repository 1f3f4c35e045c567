// Every page works without these modules. They add live updates, zooming, a log that follows, and keys.
import "./live.js";
import "./graph.js";
import "./log.js";
import "./keys.js";
import "./partitions.js";
import "./scroll.js";

// Times are shown in the browser's zone until the user picks one.
if (!/(^|; )dagc_zone=/.test(document.cookie)) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `dagc_zone=${zone}; path=/; max-age=31536000; samesite=lax`;
}

document.addEventListener("change", ({ target }) => target.closest("form[data-instant]")?.requestSubmit());

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});

// A double click must not start two runs.
let sent = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - sent < 1000) event.preventDefault();
  else sent = event.timeStamp;
});

// A preview holds only for what was typed before it.
document.addEventListener("input", ({ target }) => {
  for (const part of target.form?.querySelectorAll("[data-previewed]") ?? []) part.remove();
});

const tab = document.querySelector(".tabs [aria-current]");
tab?.parentElement.scrollTo(tab.offsetLeft - innerWidth / 2, 0);

// The newest runs are at the right of a grid.
for (const box of document.querySelectorAll(".scroll.newest")) box.scrollLeft = box.scrollWidth;
