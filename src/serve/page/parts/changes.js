// What differs between a run that failed and its tool's last success.

/** @import { Loaded } from '../load.js' */
/** @import { CallResult, Run, RunDiff } from '../types.js' */
import { isNotFound } from '../api.js';
import { count, duration, sentence, sides, time, visible } from '../format.js';
import { useApi } from '../load.js';
import { html } from '../ui.js';
import { empty, failure, labelled, Panel, status } from './basics.js';
import { unifiedDiff } from './comparison.js';

/** @param {RunDiff['input']} changes */
function values(changes) {
  const entry = (/** @type {RunDiff['input'][0]} */ { name, before, after }) => {
    const [old, now] = sides(before, after);
    // In place of a value that the token may not see, the server puts one word on both sides.
    const change =
      old === now ? 'changed, but its values are withheld' : html`${old}<span class="muted"> → </span>${now}`;
    return html`<dt>${visible(name)}</dt><dd>${change}</dd>`;
  };
  return html`<dl class="fields">${changes.map(entry)}</dl>`;
}

/** @param {RunDiff['definitions'][0]} definition */
const definition = ({ tool_name, change, diff }) =>
  html`<p><code>${tool_name}</code> was ${change}</p>${diff && unifiedDiff(diff.trimEnd().split('\n'))}`;

/** @param {RunDiff['steps'][0]} step */
function isNews({ before, after }) {
  if (before?.status !== after?.status) return true;
  const [old, now] = [before, after].map((side) => side?.duration_seconds ?? 0);
  return Math.abs(now - old) >= Math.max(1, Math.min(old, now));
}

/** @param {RunDiff['steps']} steps */
function stepTable(steps) {
  const side = (/** @type {?CallResult} */ call) =>
    call ? html`${status(call.status)} ${duration(call.duration_seconds)}` : html`<span class="muted">not run</span>`;
  const row = (/** @type {RunDiff['steps'][0]} */ { step, before, after }) =>
    html`<li><code>${visible(step)}</code><span>${side(before)}</span><span class="muted">→</span><span>${side(after)}</span></li>`;
  return html`<ul class="step-changes">${steps.map(row)}</ul>`;
}

/** @param {RunDiff['log']} log */
function newLines({ count: all, lines }) {
  const line = (/** @type {RunDiff['log']['lines'][0]} */ { text, times }) =>
    html`<div>${visible(text)}${times > 1 && html`<span class="muted"> (${count(times, 'time')})</span>`}</div>`;
  const title =
    all > lines.length ? `New in the log: the last ${lines.length} of ${count(all, 'line')}` : 'New in the log';
  return labelled(title, html`<pre tabindex="0">${lines.map(line)}</pre>`);
}

/** Nothing for a tool that has never completed. @param {{run: Run}} props */
export function Changes({ run }) {
  /** @type {Loaded<RunDiff>} */
  const { data: diff, error } = useApi(`/runs/${run.run_id}/diff`, { matters: ({ type }) => type === 'ready' });
  if (!diff) return isNotFound(error) ? null : failure(error);
  const { before, after, input, vars, definitions, log, notes } = diff;
  const steps = diff.steps.filter(isNews);
  const parts = [
    input.length > 0 && labelled('Input', values(input)),
    vars.length > 0 && labelled('Variables', values(vars)),
    definitions.length > 0 && labelled('Definitions', definitions.map(definition)),
    log.count > 0 && newLines(log),
    steps.length > 0 && labelled('Steps with another status or time', stepTable(steps)),
    ...notes.map((note) => html`<p class="muted">${sentence(visible(note))}</p>`),
  ];
  const which =
    Date.parse(before.queued_at) > Date.parse(after.queued_at) ? 'Against a later success' : 'Since the last success';
  const other = html`<small><a href="#/runs/${before.run_id}">${which}, ${time(before.queued_at)}</a></small>`;
  const same = empty('Nothing in its input, its definitions or its log. History does not hold the files that it read.');
  return html`<${Panel} title="What changed" aside=${other}>
    ${parts.some(Boolean) ? html`<div class="stack padded">${parts}</div>` : same}
  <//>`;
}
