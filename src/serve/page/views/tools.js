// The catalog.

/** @import { Loaded } from '../load.js' */
/** @import { Tool, Trigger, ViewProps } from '../types.js' */
import { count } from '../format.js';
import { definitionsOnly, useApi } from '../load.js';
import { empty, failure, Heading, linkButton, toolTags } from '../parts/basics.js';
import { brokenFiles } from '../parts/health.js';
import { html, useState } from '../ui.js';

/** @param {Tool} tool @param {Trigger[]} triggers */
function tile(tool, triggers) {
  const own = triggers.filter((trigger) => trigger.invokes === tool.name && trigger.enabled && !trigger.check_in);
  return html`<a key=${tool.name} class="panel tile" href="#/tools/${tool.name}">
    <div><h3>${tool.display_name}</h3><code class="muted">${tool.name}</code></div>
    <p class="muted">${tool.description}</p>
    ${own.map((trigger) => html`<small class="cause">${trigger.when}</small>`)}
    <div class="row">${toolTags(tool)}</div>
  </a>`;
}

/** @param {Tool[]} tools @param {Trigger[]} triggers @param {string} search */
function tiles(tools, triggers, search) {
  const terms = search.toLowerCase().split(/\s+/);
  const found = tools.filter(({ name, display_name, description, mode, risk, tags }) => {
    const text = [name, display_name, description, mode, risk, ...tags].join(' ').toLowerCase();
    return terms.every((term) => text.includes(term));
  });
  if (tools.length === 0) return empty('There are no tools yet. They go in tools.d/.');
  if (found.length === 0) return empty('No tool matches.');
  const namespaces = Map.groupBy(found, (tool) => tool.name.split('.').slice(0, -1).join('.'));
  const group = (/** @type {string} */ namespace) =>
    html`<div key=${namespace} class="stack">
      ${namespace && html`<h2 class="mono">${namespace}</h2>`}
      <div class="tiles">${namespaces.get(namespace)?.map((tool) => tile(tool, triggers))}</div>
    </div>`;
  return [...namespaces.keys()].sort().map(group);
}

/** @param {ViewProps} props */
export function Tools({ workspace }) {
  /** @type {Loaded<Tool[]>} */
  const tools = useApi('/tools', { matters: definitionsOnly });
  /** @type {Loaded<Trigger[]>} */
  const triggers = useApi('/triggers', { matters: definitionsOnly });
  const [search, setSearch] = useState('');
  const totals =
    tools.data && triggers.data && `${count(tools.data.length, 'tool')} and ${count(triggers.data.length, 'trigger')}`;
  return html`
    <${Heading} title="Tools" lead=${totals ?? 'Loading…'}>
      <input type="search" placeholder="Search" aria-label="Search the tools" value=${search}
        onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setSearch(event.target.value)} />
      ${workspace.allow_edit && linkButton('New tool', '#/tools/+')}
    <//>
    ${failure(tools.error, triggers.error)}
    ${brokenFiles(workspace.problems)}
    ${tools.data && triggers.data && tiles(tools.data, triggers.data, search)}
  `;
}
