// Adds "select all" boxes and a count to the lists whose rows can be selected.
const BOX = 'input[form="selection"]';

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) {
    for (const box of target.closest(".card").querySelectorAll(BOX)) box.checked = target.checked;
  }
  const count = document.querySelector("[data-selected-count]");
  if (count) count.textContent = `${document.querySelectorAll(`${BOX}:checked`).length} selected`;
});

// waitUntilIdle resolves once no row is selected and the pointer is on no approval, since an update could move either.
export async function waitUntilIdle() {
  const main = document.querySelector("main");
  while (document.querySelector(`${BOX}:checked, [data-approval]:hover`)) {
    main.dataset.deferred = "";
    const listeners = new AbortController();
    await new Promise((resume) => {
      for (const type of ["pointermove", "pointerout", "change"]) {
        document.addEventListener(type, () => setTimeout(resume), { signal: listeners.signal });
      }
    });
    listeners.abort();
  }
  delete main.dataset.deferred;
}
