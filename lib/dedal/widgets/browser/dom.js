// Text only ever goes in as text nodes, never as markup.

export function html(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
export const copied = (view) => view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);

export function save(model, name, value) {
  model.set(name, value);
  model.save_changes();
}

export function resize(views, count, parent, make) {
  for (const view of views.splice(count)) view.node.remove();
  while (views.length < count) {
    views.push(make());
    parent.append(views.at(-1).node);
  }
}
