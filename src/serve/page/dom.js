// Every element is made here, and every string becomes a text node: nothing is ever parsed as markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event that its key names after `on`.
 * @param {Content[]} content
 */
function build(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : String(value));
  }
  return fill(element, ...content);
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return build(document.createElement(tag), attributes, content);
}

/** @param {string} tag @param {Attributes} attributes @param {Content[]} content */
export function svg(tag, attributes, ...content) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Content[]} content
 */
export function fill(element, ...content) {
  const leaves = content.flat(3).filter((leaf) => leaf !== false && leaf != null && leaf !== '');
  element.replaceChildren(...leaves.map((leaf) => (leaf instanceof Node ? leaf : String(leaf))));
  return element;
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws only when the data differs from last time, so that a selection, a scroll or an open section survives.
 * @template T
 * @param {Element} element
 * @param {T} data
 * @param {(data: T) => Content} draw
 */
export function patch(element, data, draw) {
  const version = JSON.stringify(data);
  if (drawn.get(element) === version) return;
  drawn.set(element, version);
  const focused = element.contains(document.activeElement) && document.activeElement?.getAttribute('data-key');
  fill(element, draw(data));
  const again = focused && element.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}
