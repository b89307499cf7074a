/** @import { Run } from '../types.js' */
import { advice, brief, dotted, duration, isOpen, sentence, time, visible } from '../format.js';
import { html } from '../ui.js';
import { empty, status } from './basics.js';

/** Why it was skipped, or what it waits for. Older records of a skip hold no reason. @param {Run} run */
export function whyIdle({ status, hint }) {
  if (status === 'skipped') return `Skipped, because ${advice(hint) || 'there was nothing to do'}`;
  return isOpen(status) && status !== 'running' ? sentence(advice(hint)) : '';
}

/** @param {Run} run */
function row(run) {
  const news = whyIdle(run) || visible(run.error ?? '');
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
