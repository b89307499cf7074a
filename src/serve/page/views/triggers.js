/** @import { Loaded } from '../load.js' */
/** @import { Overview, Trigger, ViewProps } from '../types.js' */
import { go } from '../address.js';
import { post } from '../api.js';
import { inZone, time, visible } from '../format.js';
import { definitionsOnly, useApi } from '../load.js';
import { SteadyButton, useWork } from '../parts/action.js';
import { empty, failure, Heading, linkButton, Panel, status, tag, toolLink, warning } from '../parts/basics.js';
import { brokenFiles, HEALTH, healthTags, howToSchedule, nextRun } from '../parts/health.js';
import { Paused, PauseForm } from '../parts/pause.js';
import { mayManage } from '../rights.js';
import { html } from '../ui.js';

/** @typedef {{name: string, description: string, payload: string[], triggers: string[]}} EventKind */

/** The soonest first, then those that wait for an event, then the disabled. @param {Trigger} trigger */
const turn = ({ next_run_at, enabled }) =>
  next_run_at ? Date.parse(next_run_at) : Number.MAX_SAFE_INTEGER - Number(enabled);

/** The schedule of a check-in only says when to expect its job. @param {Trigger} trigger */
const startsOnSchedule = ({ type, check_in }) => type === 'schedule' && !check_in;

/** @param {{trigger: Trigger, mayFire: boolean}} props */
function TriggerRow({ trigger, mayFire }) {
  const { name, concerns, when, invokes, obstacle, last_run, check_in } = trigger;
  const next = nextRun(trigger);
  const last = last_run
    ? html`<a href="#/runs/${last_run.run_id}">${status(last_run.status)}<p class="muted">${time(last_run.queued_at)}</p></a>`
    : html`<span class="muted">${check_in ? 'No check-in yet' : 'Not fired yet'}</span>`;
  const work = useWork();
  const fire = () => work.start(async () => go(`#/runs/${(await post(`/triggers/${name}/fire?wait=false`)).run_id}`));
  // One that waits for an event would need its payload.
  const canFire =
    mayFire &&
    startsOnSchedule(trigger) &&
    !concerns.some(({ kind }) => ['broken', 'lost_tool', 'disabled_tool'].includes(kind));
  return html`<li data-trigger=${name}>
    <div>
      <div class="row"><a class="mono" href="#/triggers/${name}/source"><strong>${name}</strong></a>${healthTags(trigger)}</div>
      <p class="cause">${when}</p>
    </div>
    <div>
      <small class="muted">${check_in ? 'Watches' : 'Runs'} </small>${toolLink(invokes)}
      ${next && html`<p class="muted">${check_in ? 'Expected' : 'Next'} ${time(next)}</p>`}
      ${obstacle && trigger.enabled && !check_in && html`<p class="muted">It will not fire as things stand</p>`}
    </div>
    <div class="row apart">${last}${canFire && html`<${SteadyButton} isOff=${work.isBusy} onClick=${fire}>Run now<//>`}</div>
    ${failure(work.error)}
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
  /** @type {Loaded<Trigger[]>} */
  const { data: triggers, error } = useApi('/triggers', HEALTH);
  /** @type {Loaded<Overview>} */
  const { data: overview } = useApi('/status', { ...HEALTH, matters: definitionsOnly });
  /** @type {Loaded<EventKind[]>} */
  const events = useApi('/triggers/events', { matters: definitionsOnly });
  const lacksScheduler = triggers?.some(({ concerns }) => concerns.some(({ kind }) => kind === 'no_scheduler'));
  const unlisted = workspace.problems.filter(
    ({ kind, name }) => kind === 'trigger' && !triggers?.some((it) => it.name === name),
  );
  const isOwner = mayManage(workspace);
  const row = (/** @type {Trigger} */ it) => html`<${TriggerRow} key=${it.name} trigger=${it} mayFire=${isOwner} />`;
  const rows = triggers?.toSorted((one, other) => turn(one) - turn(other)).map(row);
  const none = rows ? 'There are no triggers yet. They go in triggers.d/.' : 'Loading…';
  return html`
    <${Heading} title="Triggers" lead="The schedules and events that start tools. ${inZone()}">
      ${workspace.allow_edit && linkButton('New trigger', '#/triggers/+')}
    <//>
    ${failure(error, events.error)}
    ${lacksScheduler && warning(html`No scheduler is running, so no schedule will fire. ${howToSchedule()}`)}
    ${overview?.paused && html`<${Paused} pause=${overview.paused} mayResume=${isOwner} />`}
    ${triggers && brokenFiles(unlisted)}
    <div class="panel">${rows?.length ? html`<ul class="listing">${rows}</ul>` : empty(none)}</div>
    ${isOwner && overview && !overview.paused && triggers?.some((it) => it.enabled && startsOnSchedule(it)) && html`<${PauseForm} />`}
    <${Panel} title="Events"><ul class="listing">${events.data?.map(eventRow)}</ul><//>
  `;
}
