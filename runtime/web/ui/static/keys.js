// Keyboard shortcuts. An element names its own in data-key; j and k move through the links marked data-row,
// and the arrows through the cells that stand for runs and tasks.
let prefix = "";

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}

// beyond returns the nearest cell in the direction of an arrow key.
function beyond(cell, key) {
  const row = cell.closest("tr");
  const across = key === "ArrowLeft" || key === "ArrowRight";
  const column = cell.closest("td, th").cellIndex;
  const line = across
    ? [...row.querySelectorAll("a.cell")]
    : [...row.closest("table").rows].map((other) => (other === row ? cell : other.cells[column]?.querySelector("a.cell:last-of-type"))).filter(Boolean);
  return line[line.indexOf(cell) + (key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1)];
}

document.addEventListener("keydown", (event) => {
  if (event.key.startsWith("Arrow") && !event.altKey && !event.metaKey && event.target.matches("a.cell")) {
    beyond(event.target, event.key)?.focus();
    event.preventDefault();
  }
  if (event.key === "Escape") {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = false;
    if (event.target.matches("input")) event.target.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1 || event.target.closest("input, select, textarea")) return;
  const key = prefix + event.key;
  prefix = key === "g" ? "g " : "";
  const target = /^[1-9]$/.test(key) ? document.querySelector(`.tabs a:nth-child(${key})`) : document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key === "?") document.querySelector("#keys")?.showModal();
  else if (target?.matches("input")) target.select();
  else if (target) target.click();
  else return;
  event.preventDefault();
});
