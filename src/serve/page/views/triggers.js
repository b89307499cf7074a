/** @import { Page } from '../page.js' */
/** @import { Trigger } from '../types.js' */
import { call } from '../api.js';
import { h, patch } from '../dom.js';
import { time } from '../format.js';
import { empty, heading, linkButton, panel, status, tag, toolLink } from '../parts/basics.js';

/** @typedef {{name: string, description: string, payload: string[], triggers: string[]}} EventKind */

/** @param {Trigger} trigger */
function triggerRow({ name, enabled, when, invokes, next_slot, last_run }) {
  return h(
    'li',
    {},
    h(
      'div',
      {},
      h('a', { class: 'mono', href: `#/triggers/${name}/source` }, h('strong', {}, name)),
      ' ',
      !enabled && tag('disabled', 'warn'),
      h('p', { class: 'cause' }, when),
    ),
    h(
      'div',
      {},
      h('small', { class: 'muted' }, 'Runs '),
      toolLink(invokes),
      next_slot && h('p', { class: 'muted' }, `Next ${time(next_slot)}`),
    ),
    last_run
      ? h(
          'a',
          { href: `#/runs/${last_run.run_id}` },
          status(last_run.status),
          h('p', { class: 'muted' }, time(last_run.queued_at)),
        )
      : h('span', { class: 'muted' }, 'Not fired yet'),
  );
}

/** @param {EventKind} event */
function eventRow({ name, description, payload, triggers }) {
  return h(
    'li',
    {},
    h('div', {}, h('code', {}, name), h('p', { class: 'muted' }, description)),
    h('small', { class: 'muted mono' }, payload.join(', ')),
    h(
      'div',
      { class: 'row' },
      triggers.map((trigger) => tag(trigger)),
    ),
  );
}

/** @param {Page} page */
export async function triggers(page) {
  const [list, events] = [h('div', { class: 'panel' }), h('ul', { class: 'listing' })];
  const add = page.workspace.allow_edit && linkButton('New trigger', '#/triggers/+');
  page.show(
    'Triggers',
    heading('Triggers', 'The schedules and events that start tools.', add),
    list,
    panel('Events', events),
  );
  await page.keepFresh(async () => {
    /** @type {[Trigger[], EventKind[]]} */
    const [triggers, kinds] = await Promise.all([call('/triggers'), call('/triggers/events')]);
    const none = empty('There are no triggers yet. They go in triggers.d/.');
    patch(list, triggers, () => (triggers.length > 0 ? h('ul', { class: 'listing' }, triggers.map(triggerRow)) : none));
    patch(events, kinds, () => kinds.map(eventRow));
  });
}
