// What happened, by day. The filters live in the address, so that it can be shared and gone back to.

/** @import { Page } from '../page.js' */
/** @import { Json, Run, Tool } from '../types.js' */
/** @import { Mark } from '../parts/calendar.js' */
import { call, query } from '../api.js';
import { h, patch } from '../dom.js';
import { day, isFailure, isOpen, words } from '../format.js';
import { heading, panel } from '../parts/basics.js';
import { calendar, monthOf } from '../parts/calendar.js';
import { runList } from '../parts/run-list.js';

const STATUSES = [
  'completed',
  'failed',
  'running',
  'awaiting_approval',
  'queued',
  'skipped',
  'denied',
  'cancelled',
  'timed_out',
  'interrupted',
];
const PAGE_SIZE = 50;

/** A day looks as its worst news does. @param {Record<string, number>} counts @returns {Mark} */
function markOf(counts) {
  const statuses = Object.keys(counts);
  return {
    status: statuses.find(isFailure) ?? statuses.find(isOpen) ?? statuses[0],
    runs: Object.values(counts).reduce((sum, runs) => sum + runs),
    title: statuses.map((status) => `${counts[status]} ${words(status)}`).join(', '),
  };
}

/** @param {Page} page */
export async function history(page) {
  const { tool, status, all, day: chosen, until } = Object.fromEntries(page.options);
  const { today } = page.workspace;
  const address = (/** @type {Json} */ changes) => `#/runs${query({ tool, status, all, day: chosen, ...changes })}`;
  const go = (/** @type {Json} */ changes) => void (location.hash = address(changes));

  /** @param {string} key @param {string} label @param {string[]} values */
  const filter = (key, label, values) =>
    h(
      'select',
      { 'aria-label': label, onchange: (event) => go({ [key]: event.target.value }) },
      h('option', { value: '' }, label),
      values.map((value) => h('option', { value, selected: value === page.options.get(key) }, words(value))),
    );
  const names = (await call('/tools?all=true')).map((/** @type {Tool} */ tool) => tool.name);
  const withCalls = h('input', { type: 'checkbox', checked: Boolean(all), onchange: () => go({ all: !all }) });
  const [days, list] = [h('div'), h('div')];
  page.show(
    'History',
    heading(
      'History',
      `Times are in ${page.workspace.timezone}.`,
      filter('tool', 'Every tool', [...new Set([...names, ...(tool ? [tool] : [])])]),
      filter('status', 'Every status', STATUSES),
      h('label', { class: 'row' }, withCalls, 'With calls'),
    ),
    h(
      'div',
      { class: 'columns calendar-first' },
      panel(
        chosen ? day(chosen) : 'Latest runs',
        list,
        (chosen || until) && h('a', { href: address({ day: '' }) }, 'Back to the latest'),
      ),
      panel('Days', days),
    ),
  );

  let month = monthOf(chosen ?? today);
  const reload = await page.keepFresh(async () => {
    /** @type {[Run[], Record<string, Record<string, number>>]} */
    const [runs, counts] = await Promise.all([
      call(`/runs${query({ tool, status, all, day: chosen, until, limit: PAGE_SIZE + 1 })}`),
      call(`/runs/days${query({ tool, status, all, since: month, until: monthOf(month, 1) })}`),
    ]);
    const marks = Object.fromEntries(Object.entries(counts).map(([date, counts]) => [date, markOf(counts)]));
    const choose = (/** @type {string} */ date) => go({ day: date === chosen ? '' : date });
    patch(days, { month, today, chosen, marks }, (state) => calendar(state, (to) => ((month = to), reload()), choose));
    const next = runs[PAGE_SIZE] && new Date(Date.parse(runs[PAGE_SIZE].queued_at) + 1).toISOString();
    const older = next && h('p', { class: 'empty' }, h('a', { href: address({ until: next }) }, 'Older runs'));
    patch(list, runs, () => [runList(runs.slice(0, PAGE_SIZE), 'No run matches.'), older]);
  });
}
