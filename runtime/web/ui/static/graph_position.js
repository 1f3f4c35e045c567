// Keeps a graph's zoom, and the position of a group on the screen, across the page load that expands or collapses it.
const storageKey = "dagc_graph_position";

// savePosition records where the group that contains link is. It does nothing for a link of a task.
export function savePosition(link, scale) {
  const group = link?.closest(".dag-box, .dag-group");
  if (!group) return;
  const { x, y } = group.getBoundingClientRect();
  const { href } = new URL(link.getAttribute("href"), location.href);
  sessionStorage.setItem(storageKey, JSON.stringify({ href, id: group.dataset.id, x, y, scale, pageScroll: scrollY }));
}

// restorePosition reports whether a position was saved for this page, and if so applies it with setScale.
export function restorePosition(canvas, setScale) {
  const saved = JSON.parse(sessionStorage.getItem(storageKey));
  sessionStorage.removeItem(storageKey);
  const group = saved?.href === location.href && canvas.querySelector(`[data-id="${CSS.escape(saved.id)}"]`);
  if (!group) return false;
  setScale(saved.scale);
  scrollTo(0, saved.pageScroll);
  const { x, y } = group.getBoundingClientRect();
  canvas.scrollBy(x - saved.x, y - saved.y);
  return true;
}
