/** @import { Run } from '../types.js' */
import { h } from '../dom.js';
import { brief, duration, time, visible } from '../format.js';
import { empty, status } from './basics.js';

/** @param {Run[]} runs @param {string} whenNone */
export function runList(runs, whenNone) {
  const row = (/** @type {Run} */ run) =>
    h(
      'a',
      { href: `#/runs/${run.run_id}`, 'data-key': run.run_id },
      h(
        'span',
        { class: 'what' },
        h('strong', {}, run.parent_run_id && '↳ ', run.display_name),
        h(
          'small',
          { class: 'muted' },
          [run.trigger_name, run.error ? visible(run.error) : brief(run.scope)].filter(Boolean).join(' · '),
        ),
      ),
      status(run.status),
      h('span', { class: 'when' }, time(run.queued_at), h('small', { class: 'muted' }, duration(run.duration_seconds))),
    );
  return runs.length > 0 ? h('div', { class: 'runs' }, runs.map(row)) : empty(whenNone);
}
