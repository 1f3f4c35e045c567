// Selects a range in a map of partitions, by a drag or by a click with Shift. The selection is part of the URL.
const findCell = (element) => element.closest?.(".partitions td .cell");
const getQuery = (cell) => new URL(cell.href).searchParams;

// listRange returns the cells from the period and key of first to those of last, sorted by start.
function listRange(first, last) {
  const createRangeTest = (getValue) => {
    const [low, high] = [getValue(first), getValue(last)].sort((a, b) => a - b);
    return (cell) => getValue(cell) >= low && getValue(cell) <= high;
  };
  const getStart = (cell) => Number(cell.dataset.start);
  const hasKeys = getQuery(first).has("key");
  return [...document.querySelectorAll(".partitions td .cell")]
    .filter(createRangeTest(getStart))
    .filter(createRangeTest((cell) => (hasKeys ? cell.closest("tr").rowIndex : 0)))
    .sort((a, b) => getStart(a) - getStart(b));
}

function selectRange(first, last) {
  const cells = listRange(first, last);
  const url = new URL(cells[0].href);
  url.searchParams.set("to", getQuery(cells.at(-1)).get("to"));
  url.searchParams.delete("key");
  for (const key of new Set(cells.flatMap((cell) => getQuery(cell).getAll("key")))) url.searchParams.append("key", key);
  location.assign(url);
}

function highlightCells(cells) {
  const highlighted = new Set(cells);
  for (const cell of document.querySelectorAll(".partitions td .cell")) cell.classList.toggle("dragged", highlighted.has(cell));
}

document.addEventListener("click", (event) => {
  const [first, last] = [document.querySelector(".partitions td .cell[aria-current]"), findCell(event.target)];
  if (!event.shiftKey || !last) return;
  event.preventDefault();
  selectRange(first ?? last, last);
});

document.addEventListener("dragstart", (event) => findCell(event.target) && event.preventDefault());

document.addEventListener("pointerdown", (down) => {
  const first = findCell(down.target);
  if (!first || down.pointerType !== "mouse" || down.button !== 0) return;
  let last = first;
  const drag = new AbortController();
  addEventListener("pointermove", ({ target }) => {
    last = findCell(target) ?? last;
    highlightCells(listRange(first, last));
  }, drag);
  addEventListener("pointerup", () => {
    drag.abort();
    highlightCells([]);
    if (last !== first) selectRange(first, last);
  }, drag);
});
