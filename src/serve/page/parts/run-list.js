/** @import { Run } from '../types.js' */
import { advice, brief, dotted, duration, isOpen, sentence, time, visible, words } from '../format.js';
import { html } from '../ui.js';
import { empty, status } from './basics.js';

/** The expression of the `skip_if` that skipped it, if one did. @param {Run} run */
export const skipCondition = ({ skip_reason, hint }) =>
  skip_reason === 'condition' ? /was true: (.*)/s.exec(hint ?? '')?.[1] : undefined;

/** Most conditions say that some `context` steps found nothing. @param {string} condition */
function inWords(condition) {
  const lacking = condition.split(/\s+and\s+/).map((part) => /^not\s+context(?:\.(\w+))+$/.exec(part)?.[1]);
  if (lacking.includes(undefined)) return 'its condition for skipping was met';
  return `it found ${lacking.map((name) => `no ${words(name ?? '')}`).join(' and ')}`;
}

/** Why it was skipped, or what it waits for. Older records of a skip hold no reason. @param {Run} run */
export function whyIdle(run) {
  const { status, hint, scheduled_for } = run;
  if (status === 'skipped') {
    const condition = skipCondition(run);
    return `Skipped, because ${condition ? inWords(condition) : advice(hint) || 'there was nothing to do'}`;
  }
  if (!isOpen(status) || status === 'running') return '';
  const isSet = status === 'queued' && scheduled_for && run.trigger_name === 'manual' && !run.parent_run_id;
  return isSet && !hint ? `Set for ${time(scheduled_for)}` : sentence(advice(hint));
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
