// One month of days, each coloured by how its runs went. It is one stop for Tab, and the arrow keys move within it.

import { addDays, count, day, today } from '../format.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';

/** @typedef {{status?: string, title: string, runs?: number, failures?: number, hasNotes?: boolean}} Mark */

/** The first day of the month, so many months on. @param {string} date @param {number} months */
export function monthOf(date, months = 0) {
  const first = new Date(`${date.slice(0, 7)}-01T00:00:00Z`);
  first.setUTCMonth(first.getUTCMonth() + months);
  return first.toISOString().slice(0, 10);
}

/** Monday is 0. @param {string} date */
const weekday = (date) => (new Date(date).getUTCDay() + 6) % 7;

/** @type {Record<string, ((date: string) => string) | undefined>} */
const MOVES = {
  ArrowLeft: (date) => addDays(date, -1),
  ArrowRight: (date) => addDays(date, 1),
  ArrowUp: (date) => addDays(date, -7),
  ArrowDown: (date) => addDays(date, 7),
  Home: (date) => addDays(date, -weekday(date)),
  End: (date) => addDays(date, 6 - weekday(date)),
  PageUp: (date) => monthOf(date, -1),
  PageDown: (date) => monthOf(date, 1),
};

/** An address can hold anything. @param {string} [text] */
export const asDay = (text) => (text && /^\d{4}-\d\d-\d\d$/.test(text) && Date.parse(text) ? text : undefined);

/** The day that the keyboard is on, whose month is shown. It follows the chosen day. @param {string} [chosen] */
export function useCursor(chosen) {
  const start = asDay(chosen);
  const [date, moveTo] = useState(start ?? today);
  useLayoutEffect(() => {
    if (start) moveTo(start);
  }, [start]);
  return { date, moveTo };
}

/** @param {Mark} mark */
function tally({ status, runs = 0, failures = 0 }) {
  if (failures > 0) return html`<small class="failures" title=${count(failures, 'failure')}>${failures} ✕</small>`;
  if (status === 'stale') return html`<small>stale</small>`;
  return runs > 1 && html`<small class="times">${runs}</small>`;
}

/**
 * @param {{cursor: ReturnType<typeof useCursor>, chosen?: string, marks: Record<string, Mark | undefined>,
 *   onChoose: (date: string) => void}} props
 */
export function Calendar({ cursor, chosen, marks, onChoose }) {
  const grid = useRef(/** @type {?HTMLElement} */ (null));
  const wantsFocus = useRef(false);
  useLayoutEffect(() => {
    /** @type {?HTMLElement | undefined} */
    const stop = grid.current?.querySelector('[tabindex="0"]');
    if (wantsFocus.current) stop?.focus();
    wantsFocus.current = false;
  });
  const move = (/** @type {KeyboardEvent} */ event) => {
    const to = !event.altKey && !event.metaKey && MOVES[event.key]?.(cursor.date);
    if (!to) return;
    event.preventDefault();
    wantsFocus.current = true;
    cursor.moveTo(to);
  };

  const month = monthOf(cursor.date);
  const now = today();
  const dates = Array.from({ length: 42 }, (_, index) => addDays(month, index - weekday(month)));
  const cell = (/** @type {string} */ date) => {
    if (date < month) return html`<span key=${date} />`;
    const mark = marks[date];
    const label = mark ? `${day(date)}: ${mark.title}` : day(date);
    const isOff = date > now && !mark;
    return html`<button key=${date} class=${mark?.hasNotes ? 'has-notes' : null} data-date=${date}
      data-status=${mark?.status} title=${label} aria-label=${label} aria-current=${date === now ? 'date' : null}
      aria-pressed=${date === chosen} aria-disabled=${isOff} tabindex=${date === cursor.date ? 0 : -1}
      onFocus=${() => cursor.moveTo(date)} onClick=${() => isOff || onChoose(date)}>
      ${Number(date.slice(8))}${mark && tally(mark)}
    </button>`;
  };
  return html`<div class="calendar padded">
    <div class="month">
      <button aria-label="Previous month" onClick=${() => cursor.moveTo(monthOf(month, -1))}>‹</button>
      <strong aria-live="polite">${day(month, { month: 'long', year: 'numeric' })}</strong>
      <button aria-label="Next month" onClick=${() => cursor.moveTo(monthOf(month, 1))}>›</button>
    </div>
    <div class="days" ref=${grid} role="group" aria-label="Days; the arrow keys move" onKeyDown=${move}>
      ${dates.slice(0, 7).map((date) => html`<span class="muted">${day(date, { weekday: 'narrow' })}</span>`)}
      ${dates.filter((date) => date < monthOf(month, 1)).map(cell)}
    </div>
  </div>`;
}
