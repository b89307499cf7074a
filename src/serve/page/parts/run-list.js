/** @import { Run } from '../types.js' */
import { advice, brief, dotted, duration, time, visible } from '../format.js';
import { html } from '../ui.js';
import { empty, status } from './basics.js';

/** Records from before reasons were kept have none. @param {Run} run */
export const whySkipped = (run) => `Skipped, because ${advice(run.hint) || 'there was nothing to do'}`;

/** @param {Run} run */
function row(run) {
  const news = run.status === 'skipped' ? whySkipped(run) : visible(run.error ?? '');
  return html`<a key=${run.run_id} href="#/runs/${run.run_id}">
    <span class="what">
      <strong>${run.parent_run_id && '↳ '}${run.display_name}</strong>
      <small class="muted">${dotted(run.trigger_name, news || brief(run.scope))}</small>
    </span>
    ${status(run.status)}
    <span class="when">${time(run.queued_at)}<small class="muted">${duration(run.duration_seconds)}</small></span>
  </a>`;
}

/** @param {Run[] | undefined} runs @param {string} whenNone */
export function runList(runs, whenNone) {
  return runs?.length ? html`<div class="runs">${runs.map(row)}</div>` : empty(runs ? whenNone : 'Loading…');
}
