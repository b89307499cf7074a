// What needs a person, what is going on, and what is next.

/** @import { Loaded } from '../load.js' */
/** @import { Concern, Overview, ViewProps, Waiting } from '../types.js' */
import { post } from '../api.js';
import { count, dotted, inZone, sentence, time, visible } from '../format.js';
import { reloadAll } from '../live.js';
import { useApi } from '../load.js';
import { SteadyButton, useWork } from '../parts/action.js';
import { empty, failure, Heading, linkButton, Panel, status } from '../parts/basics.js';
import { concernTag, HEALTH, howToSchedule } from '../parts/health.js';
import { Paused } from '../parts/pause.js';
import { runList } from '../parts/run-list.js';
import { TriggerTimes } from '../parts/trigger-times.js';
import { mayManage, mayRun } from '../rights.js';
import { html } from '../ui.js';

const LATEST_RUNS = 6;

/** Where it can be looked into or mended. @param {Concern} concern @param {Waiting[]} waiting */
function remedy({ kind, run_id, trigger_name, tool_name, message }, waiting) {
  const mayDecide = waiting.some((call) => [call.cid, call.run_id].includes(run_id ?? '') && call.may_decide !== false);
  if (run_id) return linkButton(mayDecide ? 'Decide' : 'See the run', `#/runs/${run_id}`);
  const isInTool = kind === 'broken' && /^([^:]*\/)?tools\.d\//.test(message);
  if ((isInTool || kind === 'disabled_tool') && tool_name)
    return linkButton('See the file', `#/tools/${tool_name}/source`);
  // No file is at fault, and Resume stands above the list.
  if (kind === 'held') return null;
  if (['overdue', 'missed'].includes(kind)) return linkButton('See its days', `#/tools/${tool_name}`);
  return trigger_name && linkButton('See the file', `#/triggers/${trigger_name}/source`);
}

/** @param {{trigger: string}} props */
function Dismiss({ trigger }) {
  const work = useWork();
  const dismiss = () => work.start(() => post(`/triggers/${trigger}/dismiss`).then(reloadAll));
  return html`<p><${SteadyButton} isOff=${work.isBusy} onClick=${dismiss}>Give it up<//></p>${failure(work.error)}`;
}

/** @param {Concern} concern @param {boolean} isOwner @param {Waiting[]} waiting */
function concernRow(concern, isOwner, waiting) {
  const { kind, trigger_name, tool_name, run_id, since, message, hint } = concern;
  return html`<li key=${dotted(kind, trigger_name, tool_name, run_id, message)}>
    <div>
      <p class="row">
        ${concernTag(kind)}
        <strong class="mono">${trigger_name ?? tool_name}</strong>
        ${since && html`<small class="muted">since ${time(since)}</small>`}
      </p>
      <p>${visible(message)}</p>
      ${kind === 'no_scheduler' && html`<p class="muted">${howToSchedule()}</p>`}
      ${['full_disk', 'budget_exceeded'].includes(kind) && html`<p class="muted">${sentence(hint)}</p>`}
      ${kind === 'missed' && isOwner && html`<${Dismiss} trigger=${trigger_name} />`}
    </div>
    ${remedy(concern, waiting)}
  </li>`;
}

/** @param {string} key @param {string} href @param {string} name @param {string} detail @param {string} [state] */
function line(key, href, name, detail, state) {
  return html`<a key=${key} href=${href}>
    <span class="what"><strong>${name}</strong><small class="muted">${detail}</small></span>${state && status(state)}
  </a>`;
}

/** @param {Overview} overview */
function present({ running, waiting, queued, retries, concerns }) {
  const slow = concerns.filter(({ kind }) => kind === 'slow').map(({ run_id }) => run_id);
  const open = [...running, ...waiting.filter((run) => run.status !== 'awaiting_approval')];
  return [
    ...open.map((run) =>
      line(
        run.run_id,
        `#/runs/${run.run_id}`,
        run.tool_name,
        visible(run.hint ?? dotted(run.trigger_name, `since ${time(run.since)}`)),
        slow.includes(run.run_id) ? 'slow' : run.status,
      ),
    ),
    ...queued.map((lane) =>
      line(`${lane.kind} ${lane.name}`, '#/triggers', lane.name, count(lane.count, 'job'), 'queued'),
    ),
    ...retries.map((it) =>
      line(`retry ${it.run_id}`, `#/runs/${it.run_id}`, it.tool_name, `to retry at ${time(it.due_at)}`),
    ),
  ];
}

/** @param {Overview} overview */
function future({ next, scheduler, paused }) {
  const isHeld = scheduler.needed && !scheduler.alive;
  // A run that was set for a time is listed even so, as it can be cancelled.
  const listed = isHeld ? next.filter(({ run_id }) => run_id) : next;
  const lines = listed.map(({ starts_at, trigger_name, tool_name, run_id }) =>
    run_id
      ? line(run_id, `#/runs/${run_id}`, tool_name, dotted(time(starts_at), 'once', isHeld && 'if a scheduler runs'))
      : line(trigger_name, `#/tools/${tool_name}`, tool_name, dotted(time(starts_at), trigger_name)),
  );
  if (lines.length > 0) return html`<div class="runs brief">${lines}</div>`;
  if (isHeld) return empty('Nothing, until a scheduler runs.');
  return empty(paused ? 'The schedules are paused.' : 'Nothing is scheduled.');
}

/** @param {ViewProps} props */
export function Status({ workspace }) {
  /** @type {Loaded<Overview>} */
  const { data: overview, error } = useApi('/status', HEALTH);
  const latest = useApi(`/runs?limit=${LATEST_RUNS}`);
  const waiting = useApi('/approvals').data ?? [];
  if (!overview) return failure(error);
  const { length } = overview.concerns;
  const lines = present(overview);
  let verdict = overview.paused ? 'paused, and nothing else needs attention' : 'all is well';
  if (length > 0) verdict = `${count(length, 'thing')} ${length === 1 ? 'needs' : 'need'} attention`;
  const { token, server_limits } = workspace;
  const lead = [
    server_limits?.only.length && `This server shows only ${server_limits.only.join(', ')}.`,
    token?.only.length && `This token sees only ${token.only.join(', ')}.`,
    overview.scheduler.alive && 'A scheduler is running.',
    inZone(),
  ];
  return html`
    <${Heading} title=${sentence(verdict)} lead=${lead.filter(Boolean).join(' ')}>
      ${mayRun(workspace) && linkButton('Run a tool', '#/tools')}
    <//>
    ${failure(error, latest.error)}
    ${overview.paused && html`<${Paused} pause=${overview.paused} mayResume=${mayManage(workspace)} />`}
    ${length > 0 && html`<ul class="panel concerns">${overview.concerns.map((it) => concernRow(it, mayManage(workspace), waiting))}</ul>`}
    <div class="columns">
      <${Panel} title="Latest runs" aside=${html`<a href="#/runs">History</a>`}>${runList(latest.data, 'Nothing has run yet.')}<//>
      <div class="stack">
        <${Panel} title="Now">${lines.length > 0 ? html`<div class="runs brief">${lines}</div>` : empty('Nothing is running.')}<//>
        <${Panel} title="Next">${future(overview)}<//>
      </div>
    </div>
    <${TriggerTimes} />
  `;
}
