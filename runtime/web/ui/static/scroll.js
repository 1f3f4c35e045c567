// Restores the scroll position when a form, such as a pause switch, redirects back to its own page.
const storageKey = "dagc-scroll";
const getPageURL = () => location.pathname + location.search;

document.addEventListener("submit", ({ target }) => {
  if (target.method !== "post") return;
  sessionStorage.setItem(storageKey, JSON.stringify({ url: getPageURL(), top: scrollY }));
});

const savedPosition = JSON.parse(sessionStorage.getItem(storageKey));
sessionStorage.removeItem(storageKey);
// A rejected form is not redirected, and shows its error at the top.
const isRedirected = performance.getEntriesByType("navigation")[0].redirectCount > 0;
if (isRedirected && savedPosition?.url === getPageURL()) scrollTo(0, savedPosition.top);
