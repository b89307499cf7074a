// Markdown, as cards use it. A model may have written it, so HTML stays text, and no link or image leads anywhere.

/** @import { Content } from '../ui.js' */
/** @import { Token } from '../vendor/markdown-it.js' */
import { visible } from '../format.js';
import { h, html, useMemo } from '../ui.js';
import markdownIt from '../vendor/markdown-it.js';

const parser = markdownIt({ html: false });
const TASK = /^\[([ xX])\] /;

/** @param {string} kind @param {Content} label @param {unknown} address */
const reference = (kind, label, address) =>
  html`${label} <span class="muted">(${kind}${visible(parser.normalizeLinkText(String(address)))})</span>`;

/** @param {Token} token The one that opened it. @param {Content[]} content */
function container(token, content) {
  if (token.hidden) return content;
  switch (token.type) {
    case 'link_open':
      return token.markup === 'autolink' ? content : reference('', content, token.attrGet('href'));
    case 'heading_open':
      // The card's own title is of the second level.
      return h(`h${Math.min(6, Number(token.tag[1]) + 2)}`, null, content);
    case 'table_open':
      return html`<div class="wide" tabindex="0"><table>${content}</table></div>`;
    default:
      return h(token.tag, { start: token.attrGet('start') ?? undefined, style: token.attrGet('style') }, content);
  }
}

/** @param {Token} token @param {boolean} opensItem @returns {Content} */
function leaf(token, opensItem) {
  switch (token.type) {
    case 'inline': {
      const task = opensItem && TASK.exec(token.content);
      const [first, ...rest] = token.children ?? [];
      if (!task || !TASK.test(first.content)) return draw(token.children ?? []);
      const box = html`<input type="checkbox" disabled checked=${task[1] !== ' '} aria-label="Done" />`;
      return [box, visible(first.content.replace(TASK, '')), draw(rest)];
    }
    case 'fence':
    case 'code_block':
      return html`<pre><code>${visible(token.content)}</code></pre>`;
    case 'code_inline':
      return html`<code>${visible(token.content)}</code>`;
    case 'image':
      return reference('image: ', draw(token.children ?? []), token.attrGet('src'));
    case 'softbreak':
    case 'hardbreak':
    case 'hr':
      return h(token.tag, null);
    default:
      return visible(token.content);
  }
}

/** Nests the parser's flat list. @param {Token[]} tokens @returns {Content[]} */
function draw(tokens) {
  /** @type {{token: Token, around: Content[]}[]} */
  const open = [];
  /** @type {Content[]} */
  let content = [];
  for (const [index, token] of tokens.entries()) {
    const closed = token.nesting < 0 && open.pop();
    if (closed) {
      closed.around.push(container(closed.token, content));
      content = closed.around;
    } else if (token.nesting > 0) {
      open.push({ token, around: content });
      content = [];
    } else {
      content.push(leaf(token, tokens[index - 2]?.type === 'list_item_open'));
    }
  }
  return content;
}

/** @param {{text: string}} props */
export function Prose({ text }) {
  return useMemo(() => html`<div class="prose">${draw(parser.parse(text, {}))}</div>`, [text]);
}
