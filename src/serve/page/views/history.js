// What happened, by day. The filters live in the address, so that it can be shared and gone back to.

/** @import { Loaded } from '../load.js' */
/** @import { Mark } from '../parts/calendar.js' */
/** @import { Json, Run, Tool, ViewProps } from '../types.js' */
import { refine } from '../address.js';
import { query } from '../api.js';
import { day, FAILURES, inZone, isOpen, words } from '../format.js';
import { definitionsOnly, useApi } from '../load.js';
import { empty, failure, Heading, Panel } from '../parts/basics.js';
import { Calendar, monthOf, useCursor } from '../parts/calendar.js';
import { runList } from '../parts/run-list.js';
import { html } from '../ui.js';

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
  const sum = (/** @type {string[]} */ some) => some.reduce((sum, status) => sum + (counts[status] ?? 0), 0);
  return {
    status: sum(FAILURES) > 0 ? 'failed' : (statuses.find(isOpen) ?? statuses[0]),
    runs: sum(statuses),
    failures: sum(FAILURES),
    title: statuses.map((status) => `${counts[status]} ${words(status)}`).join(', '),
  };
}

/** @param {string} label @param {string | undefined} chosen @param {string[][]} choices @param {(value: string) => void} choose */
function filter(label, chosen, choices, choose) {
  const change = (/** @type {{target: HTMLSelectElement}} */ event) => choose(event.target.value);
  return html`<select aria-label=${label} value=${chosen ?? ''} onChange=${change}>
    <option value="">${label}</option>
    ${choices.map(([value, text]) => html`<option key=${value} value=${value}>${text}</option>`)}
  </select>`;
}

/** @param {ViewProps} props `failures` narrows the list alone, and `status` the calendar too. */
export function History({ options: { tool, status, all, day: chosen, failures, before } }) {
  const address = (/** @type {Json} */ changes) =>
    `#/runs${query({ tool, status, all, day: chosen, failures, ...changes })}`;
  const cursor = useCursor(chosen);
  const statuses = status === 'failed' ? FAILURES.join() : status;
  const listed = {
    tool,
    all,
    day: chosen,
    before,
    status: failures ? FAILURES.join() : statuses,
    limit: PAGE_SIZE + 1,
  };
  /** @type {Loaded<Run[]>} */
  const runs = useApi(`/runs${query(listed)}`);
  /** @type {Loaded<Record<string, Record<string, number>>>} */
  const days = useApi(
    `/runs/days${query({ tool, all, status: statuses, since: monthOf(cursor.date), until: monthOf(cursor.date, 1) })}`,
  );
  /** @type {Tool[]} */
  const tools = useApi('/tools?all=true', { matters: definitionsOnly }).data ?? [];

  // Check-ins and commands of `tools exec` have runs, but no tool.
  const listedNames = runs.data?.filter((run) => !run.parent_run_id).map((run) => run.tool_name) ?? [];
  const names = [...new Set([...tools.map(({ name }) => name), ...listedNames, ...(tool ? [tool] : [])])].sort();
  const statusChoices = STATUSES.map((name) => [name, name === 'failed' ? 'failed, in any way' : words(name)]);
  const marks = Object.fromEntries(Object.entries(days.data ?? {}).map(([date, counts]) => [date, markOf(counts)]));
  const latest = { day: '', failures: false };
  const choose = (/** @type {string} */ date) =>
    refine(address(date === chosen ? latest : { day: date, failures: !status && Boolean(marks[date]?.failures) }));
  const ways = html`<div class="row spaced">
    ${failures && html`<a href=${address({ failures: false })}>All of this day</a>`}
    ${(chosen || before) && html`<a href=${address(latest)}>Back to the latest</a>`}
  </div>`;
  const last = runs.data?.[PAGE_SIZE] && runs.data[PAGE_SIZE - 1];
  return html`
    <${Heading} title="History" lead=${inZone()}>
      ${filter(
        'Every tool',
        tool,
        names.map((name) => [name, name]),
        (tool) => refine(address({ tool })),
      )}
      ${filter('Every status', status, statusChoices, (status) => refine(address({ status, failures: false })))}
      <label class="row">
        <input type="checkbox" checked=${Boolean(all)} onChange=${() => refine(address({ all: !all }))} />With calls
      </label>
    <//>
    ${failure(runs.error, days.error)}
    <div class="columns calendar-first">
      <${Panel} title=${chosen ? `${failures ? 'Failures of ' : ''}${day(chosen)}` : 'Latest runs'} aside=${ways}>
        ${runList(runs.data?.slice(0, PAGE_SIZE), 'No run matches.')}
        ${last && empty(html`<a href=${address({ before: last.run_id })}>Older runs</a>`)}
      <//>
      <${Panel} title="Days"><${Calendar} cursor=${cursor} chosen=${chosen} marks=${marks} onChoose=${choose} /><//>
    </div>
  `;
}
