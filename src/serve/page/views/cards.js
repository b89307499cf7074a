/** @import { Loaded } from '../load.js' */
/** @import { Card, ViewProps } from '../types.js' */
import { refine } from '../address.js';
import { call, post, query } from '../api.js';
import { addDays, count, day } from '../format.js';
import { reloadAll } from '../live.js';
import { useApi, useLoad } from '../load.js';
import { Button, useWork } from '../parts/action.js';
import { empty, failure, Heading, tag, toolLink } from '../parts/basics.js';
import { asDay } from '../parts/calendar.js';
import { Prose } from '../parts/prose.js';
import { mayManage } from '../rights.js';
import { html, useLayoutEffect, useMemo, useRef } from '../ui.js';

const PAGE_SIZE = 20;

/** @param {string} id @returns {Promise<Card>} */
const read = (id) => post(`/cards/${encodeURIComponent(id)}/read`);

/** @param {{card: Card, onRead?: (card: Card) => void}} props */
function Article({ card, onRead }) {
  const work = useWork();
  const mark = () => work.start(async () => onRead?.(await read(card.card_id)));
  return html`<article class="panel ${card.read_at ? '' : 'unread'}">
    <header>
      <h2>${day(card.date)}</h2>
      <div class="row">
        ${toolLink(card.tool_name)}${tag(card.card_type)}${card.subject && tag(card.subject)}
        ${onRead && html`<${Button} isOff=${Boolean(card.read_at)} onClick=${mark}>${card.read_at ? 'Read' : 'Mark as read'}<//>`}
      </div>
    </header>
    <div class="stack padded">${failure(work.error)}<${Prose} text=${card.content} /></div>
  </article>`;
}

/** @param {ViewProps['options']} filters */
function whyNone({ only, before, date, to, unread }) {
  const cards = unread ? 'unread cards' : 'cards';
  if (only) return 'There is no such card.';
  if (before || to) return `No older ${cards}.`;
  if (date) return `No ${cards} for ${day(date)}.`;
  return unread ? 'You have read them all.' : 'There are no cards yet.';
}

/** @param {ViewProps} props */
export function Cards({ workspace, options: { card: only, before, date: given, to, unread } }) {
  const date = asDay(given);
  const path = `/cards${query({ id: only, before, date, to, unread, limit: PAGE_SIZE + 1 })}`;
  const mayMark = mayManage(workspace);
  /** @type {Loaded<Card[]>} */
  const { data, error } = useLoad(path, async () => (only && mayMark ? [await read(only)] : call(path)));
  const total = useApi('/cards/unread').data?.count;
  useLayoutEffect(() => {
    if (only && data) reloadAll();
  }, [only, Boolean(data)]);

  /** Among the unread, a card that is marked stays until the reader leaves, so that nothing jumps. @type {Map<string, Card>} */
  const marked = useMemo(() => new Map(), [path]);
  const keep = (/** @type {Card} */ card) => {
    if (unread) marked.set(card.card_id, card);
    reloadAll();
  };
  const place = (/** @type {Card} */ card) => `${card.date} ${card.created_at} ${card.card_id}`;
  const all = [
    ...new Map([...marked, ...(data ?? []).map((card) => /** @type {const} */ ([card.card_id, card]))]).values(),
  ];
  const cards = all.sort((one, other) => (place(one) < place(other) ? 1 : -1)).slice(0, PAGE_SIZE);
  const older = all.length > PAGE_SIZE && `#/cards${query({ unread, date, to, before: cards.at(-1)?.card_id })}`;

  const filter = () => refine(`#/cards${query({ date, to, unread: !unread })}`);
  const find = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    // A year that is still being typed is a valid one too.
    if (!target.validity.badInput && !target.value.startsWith('0'))
      refine(`#/cards${query({ date: target.value, unread })}`);
  };
  const dayField = useRef(/** @type {?HTMLInputElement} */ (null));
  useLayoutEffect(() => {
    if (dayField.current && dayField.current.value !== (date ?? '')) dayField.current.value = date ?? '';
  }, [date]);
  return html`<div class="stack narrow">
    <${Heading} title="Cards" lead="What the tools have written for you. ${total ? `${count(total, 'card')} unread.` : ''}">
      ${(only || before || date || to) && html`<a href="#/cards${query({ unread })}">The latest cards</a>`}
      <input ref=${dayField} type="date" aria-label="Cards of the day" onChange=${find} />
      <label class="row"><input type="checkbox" checked=${Boolean(unread)} onChange=${filter} />Only unread</label>
    <//>
    ${failure(error)}
    ${cards.map((card) => html`<${Article} key=${card.card_id} card=${card} onRead=${mayMark ? keep : undefined} />`)}
    ${data && cards.length === 0 && empty(whyNone({ only, before, date, to, unread }))}
    ${data && date && !older && empty(html`<a href="#/cards${query({ to: addDays(date, -1), unread })}">Earlier cards</a>`)}
    ${older && empty(html`<a href=${older}>Older cards</a>`)}
  </div>`;
}
