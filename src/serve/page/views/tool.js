// One tool: its form, its place in the graph, its days and its latest runs.

/** @import { Page } from '../page.js' */
/** @import { Edge, ToolDetail, Trigger } from '../types.js' */
import { call } from '../api.js';
import { h, patch } from '../dom.js';
import { count, time } from '../format.js';
import { definitionsOnly } from '../page.js';
import { empty, heading, linkButton, panel, problemList, tag, toolTags } from '../parts/basics.js';
import { calendar, monthOf } from '../parts/calendar.js';
import { runForm } from '../parts/form.js';
import { callGraph } from '../parts/graph.js';
import { runList } from '../parts/run-list.js';

/** @param {ToolDetail} tool @param {boolean} mayEdit */
function summary(tool, mayEdit) {
  const reach = tool.highest_risk && tool.highest_risk !== tool.risk && tag(`can reach ${tool.highest_risk}`, 'warn');
  return [
    heading(
      tool.display_name,
      tool.description,
      linkButton(mayEdit ? 'Edit' : 'Definition', `#/tools/${tool.name}/source`),
    ),
    h('div', { class: 'row' }, h('code', {}, tool.name), toolTags(tool), reach),
    problemList(tool.problems),
  ];
}

/** @param {string} name @param {Edge[]} edges @param {Trigger[]} triggers */
function connections(name, edges, triggers) {
  const graph = callGraph(name, edges);
  const line = (/** @type {Trigger} */ trigger) =>
    h(
      'p',
      { class: 'cause' },
      h('code', {}, trigger.name),
      ` ${trigger.when}`,
      !trigger.enabled && ' (disabled)',
      trigger.next_slot && h('span', { class: 'muted' }, ` · next ${time(trigger.next_slot)}`),
    );
  const causes = triggers.length > 0 && h('div', { class: 'padded causes' }, triggers.map(line));
  return graph && panel('Triggers and calls', [graph, causes]);
}

/** @param {Page} page @param {string} name */
export async function tool(page, name) {
  const [top, form, graph, days, runs] = [h('div', { class: 'stack tight' }), h('div'), h('div'), h('div'), h('div')];
  const { today, allow_edit } = page.workspace;
  /** @type {?string} */
  let dateParameter = null;
  let month = monthOf(today);

  const loadDefinition = async () => {
    /** @type {[ToolDetail, Edge[], Trigger[]]} */
    const [tool, edges, triggers] = await Promise.all([call(`/tools/${name}/`), call('/graph'), call('/triggers')]);
    dateParameter = tool.date_parameter;
    if (!top.hasChildNodes()) {
      const all = h('a', { href: `#/runs?tool=${tool.name}&all=true` }, 'All');
      const columns = h(
        'div',
        { class: 'columns' },
        h('div', { class: 'stack' }, panel('Run', form), graph, panel('Latest runs', runs, all)),
        panel('Days', days),
      );
      page.show(tool.display_name, top, columns);
    }
    patch(top, tool, () => summary(tool, allow_edit));
    patch(form, [tool.parameters, tool.enabled, tool.internal], () =>
      tool.internal ? empty('It is internal, so only other tools can call it.') : runForm(tool),
    );
    patch(graph, [edges, triggers], () =>
      connections(
        tool.name,
        edges,
        triggers.filter((it) => it.invokes === tool.name),
      ),
    );
  };

  /** A day goes into the form if the tool is about a day, which is how a missing one is made up. @param {string} date */
  const choose = (date) => {
    const input = dateParameter && form.querySelector(`[name="${CSS.escape(dateParameter)}"]`);
    if (input instanceof HTMLElement) Object.assign(input, { value: date }).focus();
    else location.hash = `#/runs?tool=${name}&day=${date}&all=true`;
  };
  const loadRuns = async () => {
    /** @type {{date: string, status: string, runs: number}[]} */
    const known = await call(`/tools/${name}/calendar`);
    const marks = Object.fromEntries(
      known.map(({ date, status, runs }) => [date, { status, runs, title: `${status}, ${count(runs, 'run')}` }]),
    );
    patch(days, { month, today, marks }, (state) => calendar(state, (to) => ((month = to), reload()), choose));
    patch(runs, await call(`/runs?tool=${name}&all=true&limit=6`), (list) => runList(list, 'It has not run yet.'));
  };
  const [reload] = await Promise.all([
    page.keepFresh(loadRuns, (change) => change.type !== 'tool_call' || change.name === name),
    page.keepFresh(loadDefinition, definitionsOnly),
  ]);
}
