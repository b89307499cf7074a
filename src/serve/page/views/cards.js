/** @import { Page } from '../page.js' */
/** @import { Card } from '../types.js' */
import { call, post, query } from '../api.js';
import { h, patch } from '../dom.js';
import { addDays, day } from '../format.js';
import { action, empty, heading, tag, toolLink } from '../parts/basics.js';
import { prose } from '../parts/prose.js';

const PAGE_SIZE = 20;

/** @param {string} id @returns {Promise<Card>} */
const read = (id) => post(`/cards/${encodeURIComponent(id)}/read`);

/** @param {Card} card @param {() => unknown} reload */
function show(card, reload) {
  const errors = h('div');
  return h(
    'article',
    { class: 'panel' },
    h(
      'header',
      {},
      h('h2', {}, day(card.date)),
      h(
        'div',
        { class: 'row' },
        toolLink(card.tool_name),
        tag(card.card_type),
        !card.read_at && action('Mark as read', errors, () => read(card.card_id).then(reload)),
      ),
    ),
    h('div', { class: 'stack padded' }, errors, prose(card.content)),
  );
}

/** @param {Page} page */
export async function cards(page) {
  const { card: only, to } = Object.fromEntries(page.options);
  const list = h('div', { class: 'stack' });
  const back = (only || to) && h('a', { href: '#/cards' }, 'The latest cards');
  page.show(
    'Cards',
    h('div', { class: 'stack narrow' }, heading('Cards', 'What the tools have written for you.', back), list),
  );
  const reload = await page.keepFresh(async () => {
    /** @type {Card[]} */
    const cards = only ? [await read(only)] : await call(`/cards${query({ to, limit: PAGE_SIZE })}`);
    // The last day may have more cards, so the next page starts with it, unless it filled this one.
    const last = cards[PAGE_SIZE - 1]?.date;
    const older =
      last && h('a', { href: `#/cards?to=${last === cards[0].date ? addDays(last, -1) : last}` }, 'Older cards');
    patch(list, cards, () =>
      cards.length > 0
        ? [cards.map((card) => show(card, () => reload())), older && empty(older)]
        : empty('There are no cards yet.'),
    );
  });
}
