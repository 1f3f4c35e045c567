// What the user or a script has set on an element, and the server knows nothing of.
const local = new Set(["style", "open"]);

// morph makes an element equal to a fresh one, changing only what differs, so that focus, selection and
// scroll positions stay. An element is left alone while its data-keep has the same value.
export function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.keep !== fresh.dataset?.keep) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (old.dataset.keep === undefined && !old.isEqualNode(fresh)) {
    copyAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!local.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Children with an id are matched by it, and the others in order.
function morphChildren(old, fresh) {
  const incoming = [...fresh.childNodes];
  const ids = new Set(incoming.map((child) => child.id));
  const named = new Map();
  for (const child of [...old.children]) {
    if (child.id && ids.has(child.id)) named.set(child.id, child);
    else if (child.id) child.remove();
  }
  let next = old.firstChild;
  for (const child of incoming) {
    const match = child.id ? named.get(child.id) : next?.id ? null : next;
    if (!match) {
      old.insertBefore(child, next);
      continue;
    }
    // Moving an element would reset its scroll position, so what stands before it goes instead.
    while (next !== match && !next.id) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (next === match) next = next.nextSibling;
    else old.insertBefore(match, next);
    morph(match, child);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}
