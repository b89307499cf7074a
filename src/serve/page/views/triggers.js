/** @import { Loaded } from '../load.js' */
/** @import { Overview, Trigger, ViewProps } from '../types.js' */
import { inZone, time, visible, words } from '../format.js';
import { definitionsOnly, useApi } from '../load.js';
import { empty, failure, Heading, linkButton, Panel, status, tag, toolLink, warning } from '../parts/basics.js';
import { brokenFiles, HEALTH, howToSchedule, nextRun, pauseWarning } from '../parts/health.js';
import { html } from '../ui.js';

/** @typedef {{name: string, description: string, payload: string[], triggers: string[]}} EventKind */

/** The soonest first, then those that wait for an event, then the disabled. @param {Trigger} trigger */
const turn = ({ next_slot, enabled }) =>
  next_slot ? Date.parse(next_slot) : Number.MAX_SAFE_INTEGER - Number(enabled);

/** @param {Trigger} trigger */
function triggerRow(trigger) {
  const [{ name, health, concerns, when, invokes, next_slot, last_run }, next] = [trigger, nextRun(trigger)];
  const labels =
    concerns.length > 0 ? concerns.map(({ kind }) => tag(words(kind), 'bad')) : health !== 'ok' && tag(health, 'warn');
  const last = last_run
    ? html`<a href="#/runs/${last_run.run_id}">${status(last_run.status)}<p class="muted">${time(last_run.queued_at)}</p></a>`
    : html`<span class="muted">Not fired yet</span>`;
  return html`<li key=${name} data-trigger=${name}>
    <div>
      <div class="row"><a class="mono" href="#/triggers/${name}/source"><strong>${name}</strong></a>${labels}</div>
      <p class="cause">${when}</p>
    </div>
    <div>
      <small class="muted">Runs </small>${toolLink(invokes)}
      ${next_slot && html`<p class="muted">${next ? `Next ${time(next)}` : 'It will not fire as things stand'}</p>`}
    </div>
    ${last}
    ${concerns.map(({ kind, message }) => kind !== 'no_scheduler' && html`<p class="fault">${visible(message)}</p>`)}
  </li>`;
}

/** @param {EventKind} event */
function eventRow({ name, description, payload, triggers }) {
  return html`<li key=${name}>
    <div><code>${name}</code><p class="muted">${description}</p></div>
    <small class="muted mono">${payload.join(', ')}</small>
    <div class="row">${triggers.map((trigger) => tag(trigger))}</div>
  </li>`;
}

/** @param {ViewProps} props */
export function Triggers({ workspace }) {
  /** @type {[Loaded<Trigger[]>, Loaded<Overview>, Loaded<EventKind[]>]} */
  const [{ data: triggers, error }, { data: overview }, events] = [
    useApi('/triggers', HEALTH),
    useApi('/status', { ...HEALTH, matters: definitionsOnly }),
    useApi('/triggers/events', { matters: definitionsOnly }),
  ];
  const lacksScheduler = triggers?.some(({ concerns }) => concerns.some(({ kind }) => kind === 'no_scheduler'));
  const unlisted = workspace.problems.filter(
    ({ kind, name }) => kind === 'trigger' && !triggers?.some((it) => it.name === name),
  );
  const rows = triggers?.toSorted((one, other) => turn(one) - turn(other)).map(triggerRow);
  const none = rows ? 'There are no triggers yet. They go in triggers.d/.' : 'Loading…';
  return html`
    <${Heading} title="Triggers" lead="The schedules and events that start tools. ${inZone()}">
      ${workspace.allow_edit && linkButton('New trigger', '#/triggers/+')}
    <//>
    ${failure(error, events.error)}
    ${lacksScheduler && warning(html`No scheduler is running, so no schedule will fire. ${howToSchedule()}`)}
    ${pauseWarning(overview?.paused ?? null)}
    ${triggers && brokenFiles(unlisted)}
    <div class="panel">${rows?.length ? html`<ul class="listing">${rows}</ul>` : empty(none)}</div>
    <${Panel} title="Events"><ul class="listing">${events.data?.map(eventRow)}</ul><//>
  `;
}
