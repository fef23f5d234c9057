// Every element is made here, and every string becomes a text node.

/** Call it as `el("p.faint", {title: "…"}, "text", child)`. It flattens arrays, and leaves out false and null. */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, content);
}

export function fill(node, ...content) {
  node.replaceChildren(...content.flat(Infinity).filter(Boolean));
  return node;
}

export const notice = (kind, title, ...rest) => el(`div.notice.${kind}`, el("strong", title), " ", rest);

/** Put `nodes` in `parent` in order. The one that holds the focus is never moved, as that would lose it. */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = null;
  for (const node of nodes.toReversed()) {
    const isPlaced = node.parentNode === parent && node.nextElementSibling === next;
    if (node.contains(document.activeElement)) {
      while (node.nextElementSibling !== next) node.before(node.nextElementSibling);
    } else if (!isPlaced) {
      parent.insertBefore(node, next);
    }
    next = node;
  }
}
