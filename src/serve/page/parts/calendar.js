// One month of days, each coloured by how its runs went.

/** @import { Attributes } from '../dom.js' */
import { h } from '../dom.js';
import { addDays, day } from '../format.js';

/** @typedef {{status: string, title: string, runs: number}} Mark */

/** The first day of the month, so many months on. @param {string} date @param {number} months */
export function monthOf(date, months = 0) {
  const first = new Date(`${date.slice(0, 7)}-01T00:00:00Z`);
  first.setUTCMonth(first.getUTCMonth() + months);
  return first.toISOString().slice(0, 10);
}

/**
 * @param {{month: string, today: string, chosen?: ?string, marks: Record<string, Mark>}} state
 * @param {(month: string) => void} turnTo
 * @param {(date: string) => void} choose
 */
export function calendar({ month, today, chosen, marks }, turnTo, choose) {
  const monday = addDays(month, -((new Date(month).getUTCDay() + 6) % 7));
  const dates = Array.from({ length: 42 }, (_, index) => addDays(monday, index));
  const cell = (/** @type {string} */ date) => {
    const mark = marks[date];
    /** @type {Attributes} */
    const attributes = {
      class: date === today && 'today',
      'data-key': date,
      'data-status': mark?.status,
      'aria-pressed': String(date === chosen),
      title: mark ? `${day(date)}: ${mark.title}` : day(date),
      disabled: date > today && !mark,
      onclick: () => choose(date),
    };
    return date < month
      ? h('span')
      : h('button', attributes, Number(date.slice(8)), h('small', {}, mark?.runs > 1 && mark.runs));
  };
  /** @param {string} label @param {string} sign @param {number} months */
  const turn = (label, sign, months) =>
    h('button', { 'aria-label': label, 'data-key': label, onclick: () => turnTo(monthOf(month, months)) }, sign);
  return h(
    'div',
    { class: 'calendar padded' },
    h(
      'div',
      { class: 'month' },
      turn('Previous month', '‹', -1),
      h('strong', {}, day(month, { month: 'long', year: 'numeric' })),
      turn('Next month', '›', 1),
    ),
    h(
      'div',
      { class: 'days' },
      dates.slice(0, 7).map((date) => h('span', { class: 'muted' }, day(date, { weekday: 'narrow' }))),
      dates.filter((date) => date < monthOf(month, 1)).map(cell),
    ),
  );
}
