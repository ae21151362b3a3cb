// Building and updating elements. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    setAttribute(element, name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

function setAttribute(element, name, value) {
  // The content policy allows styles through the object model alone.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show gives parent these children, and touches only what differs, so that a
// selection or a tooltip outlasts an update.
export function show(parent, ...children) {
  const wanted = children.flat().filter(Boolean).map((child) => (child instanceof Node ? child : new Text(child)));
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (present[i] ? update(present[i], node) : parent.append(node)));
  present.slice(wanted.length).forEach((node) => node.remove());
}

function update(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeName !== model.nodeName || node instanceof Text) {
    node.replaceWith(model);
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  show(node, ...model.childNodes);
}
