// The little Markdown that cards use. Links, images and HTML stay text, because a model wrote them.

import { h } from '../dom.js';
import { visible } from '../format.js';

/** @param {string} text */
function inline(text) {
  return text.split(/(\*\*[^*\n]+\*\*|`[^`\n]+`)/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    return piece.startsWith('`') ? h('code', {}, piece.slice(1, -1)) : h('strong', {}, piece.slice(2, -2));
  });
}

/** @param {string} text */
export function prose(text) {
  const body = h('div', { class: 'prose' });
  /** @type {?HTMLElement} The paragraph or list that the next line may continue. */
  let open = null;
  for (const line of visible(text).split('\n')) {
    const [title, item] = [/^#{1,6} +(.*)/.exec(line), /^[-*] +(.*)/.exec(line)];
    if (title || !line.trim()) {
      if (title) body.append(h('h3', {}, inline(title[1])));
      open = null;
    } else if (item) {
      if (open?.localName !== 'ul') open = body.appendChild(h('ul'));
      open.append(h('li', {}, inline(item[1])));
    } else if (open) {
      (open.localName === 'ul' ? open.lastElementChild : open)?.append('\n', ...inline(line));
    } else {
      open = body.appendChild(h('p', {}, inline(line)));
    }
  }
  return body;
}
