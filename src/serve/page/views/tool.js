// One tool: its form, its place in the graph, its days and its latest runs.

/** @import { Loaded } from '../load.js' */
/** @import { Mark } from '../parts/calendar.js' */
/** @import { Change, Day, Edge, Json, ToolDetail, Trigger, ViewProps, Workspace } from '../types.js' */
import { refine } from '../address.js';
import { isNotFound, query } from '../api.js';
import { count, day, FAILURES, time, words } from '../format.js';
import { definitionsOnly, useApi } from '../load.js';
import { empty, failure, Heading, linkButton, Panel, problemList, tag, toolTags, warning } from '../parts/basics.js';
import { asDay, Calendar, useCursor } from '../parts/calendar.js';
import { RunForm, useTyped } from '../parts/form.js';
import { callGraph } from '../parts/graph.js';
import { HEALTH, healthTags, nextRun } from '../parts/health.js';
import { runList } from '../parts/run-list.js';
import { Trend } from '../parts/trend.js';
import { html } from '../ui.js';

const LATEST_RUNS = 6;
const STALE = 'stale: what it was made from has changed';

/** @param {Workspace} workspace @param {string} path */
const sourceButton = ({ allow_edit }, path) => linkButton(allow_edit ? 'Edit' : 'Definition', `#/${path}/source`);

/** @param {{name: string}} props */
function Connections({ name }) {
  /** @type {Edge[]} */
  const edges = useApi('/graph', { matters: definitionsOnly }).data ?? [];
  /** @type {Trigger[]} */
  const triggers = useApi('/triggers', { ...HEALTH, matters: definitionsOnly }).data ?? [];
  const graph = callGraph(name, edges);
  const own = triggers.filter(({ invokes }) => invokes === name);
  const line = (/** @type {Trigger} */ trigger) => {
    const { name, when, health } = trigger;
    const next = nextRun(trigger);
    return html`<p key=${name} class="row cause">
      <code>${name}</code>${when}${health !== 'ok' && tag(words(health), 'warn')}
      ${next && html`<span class="muted">next ${time(next)}</span>`}
    </p>`;
  };
  const causes = own.length > 0 && html`<div class="padded causes">${own.map(line)}</div>`;
  return graph && html`<${Panel} title="Triggers and calls">${graph}${causes}<//>`;
}

/** @param {Day[]} days @param {Record<string, number>} notes */
function marksOf(days, notes) {
  /** @type {Record<string, Mark>} */
  const marks = {};
  for (const { date, status, runs, failures } of days) {
    const parts = [
      status === 'stale' ? STALE : status,
      runs > 0 && count(runs, 'run'),
      failures && count(failures, 'failure'),
    ];
    marks[date] = { status, runs, failures, title: parts.filter(Boolean).join(', ') };
  }
  for (const [date, number] of Object.entries(notes)) {
    const title = [marks[date]?.title, count(number, 'note')].filter(Boolean).join(', ');
    marks[date] = { ...marks[date], title, hasNotes: true };
  }
  return marks;
}

/** @param {ViewProps & {name: string, tool?: ToolDetail}} props Without a tool there is no form. */
function Body({ name, tool, options: { day: given, failures, period, until } }) {
  const chosen = asDay(given);
  const date_parameter = tool?.date_parameter;
  const typed = useTyped(name);
  const cursor = useCursor(chosen);
  const address = (/** @type {Json} */ changes) =>
    `#/tools/${name}${query({ day: chosen, failures, period, until, ...changes })}`;
  const noDay = address({ day: '', failures: false });
  const ownRuns = { matters: (/** @type {Change} */ change) => change.type !== 'tool_call' || change.name === name };
  const ofDay = chosen && `/tools/${name}/calendar/runs${query({ day: chosen, status: failures && FAILURES.join() })}`;
  const runs = useApi(ofDay || `/runs${query({ tool: name, all: true, limit: LATEST_RUNS })}`, ownRuns);
  const days = useApi(`/tools/${name}/calendar`, ownRuns);
  const notes = useApi(date_parameter && tool?.tags.includes('journal') && '/notes/days', ownRuns).data;
  const marks = marksOf(days.data ?? [], notes ?? {});

  // The chosen day is the form's date, which is how a missing one is made up. Typing another date ends the choice.
  const form = {
    values: date_parameter && chosen ? new Map(typed.values).set(date_parameter, chosen) : typed.values,
    set(/** @type {string} */ field, /** @type {string} */ text) {
      typed.set(field, text);
      if (field === date_parameter && chosen) refine(noDay);
    },
  };
  /** @param {string} date */
  const choose = (date) => {
    if (date_parameter) typed.set(date_parameter, '');
    refine(date === chosen ? noDay : address({ day: date, failures: Boolean(marks[date]?.failures) }));
  };
  const obstacle =
    (tool?.internal && 'It is internal, so only other tools can call it.') ||
    (tool?.may_run === false && 'This token may not run it.');
  const ways = html`<div class="row spaced">
    ${failures && html`<a href=${address({ failures: false })}>All of this day</a>`}
    <a href="#/runs${query({ tool: name, all: true })}">All runs</a>
  </div>`;
  return html`
    ${failure(runs.error, days.error)}
    <div class="columns form-first">
      <div class="stack">
        ${tool && html`<${Panel} title="Run">${obstacle ? empty(obstacle) : html`<${RunForm} tool=${tool} typed=${form} />`}<//>`}
        <${Panel} title=${chosen ? `${failures ? 'Failures of ' : ''}${day(chosen)}` : 'Latest runs'} aside=${ways}>
          ${chosen && marks[chosen]?.status === 'stale' && html`<div class="padded">${warning(`This day is ${STALE}.`)}</div>`}
          ${runList(runs.data, chosen ? 'It has no run for this day.' : 'It has not run yet.')}
        <//>
        <${Trend} tool=${name} period=${period} until=${until} freshness=${ownRuns}
          change=${(/** @type {Json} */ changes) => refine(address(changes))} />
        ${tool && html`<${Connections} name=${name} />`}
      </div>
      <${Panel} title="Days" aside=${notes && html`<small class="muted notes-key">has notes</small>`}>
        <${Calendar} cursor=${cursor} chosen=${chosen} marks=${marks} onChoose=${choose} />
      <//>
    </div>
  `;
}

/** A check-in, a command of `tools exec` or a tool that is gone still has runs. @param {ViewProps & {name: string, error: unknown}} props */
function WithoutTool({ name, error, ...props }) {
  const known = useApi(`/tools/${name}/times?limit=1`, { matters: definitionsOnly });
  /** @type {Trigger[]} */
  const triggers = useApi('/triggers', HEALTH).data ?? [];
  if (!known.data) return known.error ? failure(error) : null;
  const watcher = triggers.find((trigger) => trigger.check_in && trigger.name === name);
  const lead = watcher
    ? `It is not started from here, and ${watcher.when}.`
    : 'These runs were recorded under a name that no tool has.';
  return html`
    <${Heading} title=${watcher?.display_name ?? name} badge=${watcher && healthTags(watcher)} lead=${lead}>
      ${watcher && sourceButton(props.workspace, `triggers/${name}`)}
    <//>
    <${Body} name=${name} ...${props} />
  `;
}

/** A tool whose file has never been right can still be mended. @param {string} name @param {unknown} error @param {Workspace} workspace */
function unreadable(name, error, workspace) {
  const isBroken = workspace.problems.some((problem) => problem.kind === 'tool' && problem.name === name);
  return html`<${Heading} title=${name}>${isBroken && sourceButton(workspace, `tools/${name}`)}<//>${failure(error)}`;
}

/** @param {ViewProps & {name: string}} props */
export function ToolView({ name, ...props }) {
  /** @type {Loaded<ToolDetail>} */
  const { data: tool, error } = useApi(`/tools/${name}/`, { matters: definitionsOnly });
  if (isNotFound(error)) return html`<${WithoutTool} name=${name} error=${error} ...${props} />`;
  if (!tool) return error && unreadable(name, error, props.workspace);
  // A task has a definition of ours only if a document extends it.
  const taskFile = tool.inclusion?.task_file;
  const reach = tool.highest_risk && tool.highest_risk !== tool.risk && tag(`can reach ${tool.highest_risk}`, 'warn');
  return html`
    <div class="stack tight">
      <${Heading} title=${tool.display_name} lead=${tool.description}>
        ${tool.file !== taskFile && sourceButton(props.workspace, `tools/${tool.name}`)}
      <//>
      <div class="row"><code>${tool.name}</code>${toolTags(tool)}${reach}${taskFile && tag(`task of ${taskFile}`)}</div>
      ${problemList(tool.problems)}
    </div>
    ${failure(error)}
    <${Body} name=${tool.name} tool=${tool} ...${props} />
  `;
}
