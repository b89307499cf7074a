// The catalog.

/** @import { Page } from '../page.js' */
/** @import { Problem, Tool, Trigger, Workspace } from '../types.js' */
import { call } from '../api.js';
import { fill, h, patch } from '../dom.js';
import { count } from '../format.js';
import { definitionsOnly } from '../page.js';
import { empty, heading, linkButton, panel, problemList, toolTags } from '../parts/basics.js';

/** @param {Tool} tool @param {Trigger[]} triggers */
function tile(tool, triggers) {
  const own = triggers.filter((trigger) => trigger.invokes === tool.name && trigger.enabled);
  return h(
    'a',
    { class: 'panel tile', href: `#/tools/${tool.name}` },
    h('div', {}, h('h3', {}, tool.display_name), h('code', { class: 'muted' }, tool.name)),
    h('p', { class: 'muted' }, tool.description),
    own.map((trigger) => h('small', { class: 'cause' }, trigger.when)),
    h('div', { class: 'row' }, toolTags(tool)),
  );
}

/** @param {Tool[]} tools @param {Trigger[]} triggers @param {string} search */
function tiles(tools, triggers, search) {
  const terms = search.toLowerCase().split(/\s+/);
  const found = tools.filter((tool) => {
    const text = [tool.name, tool.display_name, tool.description, tool.mode, tool.risk, ...tool.tags]
      .join(' ')
      .toLowerCase();
    return terms.every((term) => text.includes(term));
  });
  if (found.length === 0)
    return empty(tools.length > 0 ? 'No tool matches.' : 'There are no tools yet. They go in tools.d/.');
  const namespaces = Map.groupBy(found, (tool) => tool.name.split('.').slice(0, -1).join('.'));
  return [...namespaces.keys()].sort().map((namespace) => [
    namespace && h('h2', { class: 'mono' }, namespace),
    h(
      'div',
      { class: 'tiles' },
      namespaces.get(namespace)?.map((tool) => tile(tool, triggers)),
    ),
  ]);
}

/** @param {Problem[]} problems */
function brokenFiles(problems) {
  /** @param {Problem} problem */
  const opener = ({ kind, name }) => name && (() => (location.hash = `#/${kind}s/${name}/source`));
  const list = problemList(problems, opener);
  return list && panel('Files with errors', h('div', { class: 'padded' }, list));
}

/** @param {Page} page */
export async function tools(page) {
  /** @type {{tools: Tool[], triggers: Trigger[]}} */
  const known = { tools: [], triggers: [] };
  const [total, broken, list] = [h('span'), h('div'), h('div', { class: 'stack' })];
  /** @type {() => void} */
  const draw = () => patch(list, [known, search.value], () => tiles(known.tools, known.triggers, search.value));
  const search = h('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search the tools', oninput: draw });
  page.show(
    'Tools',
    heading('Tools', total, search, page.workspace.allow_edit && linkButton('New tool', '#/tools/+')),
    broken,
    list,
  );
  await page.keepFresh(async () => {
    /** @type {[Tool[], Trigger[], Workspace]} */
    const [tools, triggers, { problems }] = await Promise.all([call('/tools'), call('/triggers'), call('/workspace')]);
    Object.assign(known, { tools, triggers });
    fill(total, `${count(tools.length, 'tool')} and ${count(triggers.length, 'trigger')}`);
    patch(broken, problems, brokenFiles);
    draw();
  }, definitionsOnly);
}
