// Pans and zooms a graph. The canvas stays an ordinary scrolling box, and zooming sets the picture's width.
import { restorePosition, savePosition } from "./graph_position.js";

let canvas, scale;
let matchIndex = 0;

const size = () => canvas.firstElementChild.viewBox.baseVal;
const fitting = () => Math.min(1.1, (canvas.clientWidth - 26) / size().width, (canvas.clientHeight - 26) / size().height);

// zoom keeps the point of the picture that is at (x, y) on the screen where it is.
function zoom(to, x, y) {
  const frame = canvas.getBoundingClientRect();
  x ??= frame.left + frame.width / 2;
  y ??= frame.top + frame.height / 2;
  const before = canvas.firstElementChild.getBoundingClientRect();
  scale = Math.min(2.5, Math.max(Math.min(0.2, fitting()), to));
  canvas.style.setProperty("--width", `${size().width * scale}px`);
  const after = canvas.firstElementChild.getBoundingClientRect();
  canvas.scrollLeft += after.left + ((x - before.left) / before.width) * after.width - x;
  canvas.scrollTop += after.top + ((y - before.top) / before.height) * after.height - y;
}

const commands = { "+": () => zoom(scale * 1.3), "-": () => zoom(scale / 1.3), 0: () => zoom(fitting()) };

function drag(down) {
  if (down.pointerType !== "mouse" || down.button !== 0) return;
  const { scrollLeft, scrollTop } = canvas;
  const done = new AbortController();
  addEventListener("pointermove", (move) => {
    const [dx, dy] = [move.clientX - down.clientX, move.clientY - down.clientY];
    if (!canvas.hasPointerCapture(move.pointerId) && Math.hypot(dx, dy) < 5) return;
    canvas.setPointerCapture(move.pointerId); // So that the drag ends in no click on a node.
    canvas.scrollTo(scrollLeft - dx, scrollTop - dy);
  }, done);
  addEventListener("pointerup", () => done.abort(), done);
}

function lightEdges({ target }) {
  const id = target.closest(".dag-node")?.dataset.id;
  for (const edge of canvas.querySelectorAll(".dag-edge")) {
    edge.classList.toggle("near", edge.dataset.from === id || edge.dataset.to === id);
  }
}

function centerNode(node) {
  const [bounds, frame] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
  canvas.scrollBy(bounds.x + bounds.width / 2 - frame.x - frame.width / 2, bounds.y - frame.y - frame.height / 2);
}

function showNextMatch() {
  const matches = canvas.querySelectorAll("[data-match]");
  if (matches.length === 0) return;
  const node = matches[++matchIndex % matches.length];
  centerNode(node);
  node.querySelector("a")?.focus({ preventScroll: true });
}

// A large graph opens at a size that can be read, on what needs a look.
function setInitialPosition() {
  zoom(Math.max(0.7, fitting()));
  const filters = ["[data-match]", '[data-state="failed"]', '[data-state="running"]', ""];
  const node = filters.map((filter) => canvas.querySelector(`.dag-node${filter}`)).find(Boolean);
  if (node) centerNode(node);
}

function attach() {
  const found = document.querySelector(".canvas");
  if (!found || found === canvas) return;
  canvas = found;
  if (!restorePosition(canvas, zoom)) setInitialPosition();
  canvas.addEventListener("click", ({ target }) => savePosition(target.closest("a"), scale));
  canvas.addEventListener("pointerdown", drag);
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  canvas.addEventListener("pointerover", lightEdges);
  canvas.addEventListener("focusin", lightEdges);
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(scale * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120), event.clientX, event.clientY);
  }, { passive: false });
}

document.addEventListener("click", ({ target }) => canvas && commands[target.closest("[data-zoom]")?.dataset.zoom]?.());
document.addEventListener("click", ({ target }) => canvas && target.closest("[data-next-match]") && showNextMatch());
document.addEventListener("refreshed", attach);
attach();
