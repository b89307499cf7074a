// A run's tree of calls, each with a bar for when it ran.

/** @import { Run, StatusChange } from '../types.js' */
import { h } from '../dom.js';
import { brief, duration, isOpen, now } from '../format.js';
import { status } from './basics.js';

/** Each parent before its children. @param {Run} run @returns {{call: Run, depth: number}[]} */
export function flatten(run, depth = 0) {
  return [{ call: run, depth }, ...(run.children ?? []).flatMap((child) => flatten(child, depth + 1))];
}

/** Shows a change at once, before its whole record has been loaded. @param {Run} root @param {StatusChange} change */
export function applyChange(root, { run_id, parent_run_id, cid, name, args, status, ts }) {
  const find = (/** @type {?string} */ id) => flatten(root).find(({ call }) => call.run_id === id)?.call;
  const [known, parent] = [find(run_id), find(parent_run_id)];
  if (known && isOpen(known.status)) known.status = status;
  if (!known)
    parent?.children?.push({
      run_id,
      parent_run_id,
      cid,
      tool_name: name,
      scope: args,
      status,
      queued_at: ts,
      children: [],
    });
}

/** @param {Run} call @returns {[number, number]} */
function span(call) {
  const start = Date.parse(call.started_at ?? call.queued_at);
  if (call.completed_at) return [start, Date.parse(call.completed_at)];
  return [start, call.status === 'running' ? now() : start + 1000 * (call.duration_seconds ?? 0)];
}

/** @param {Run} root @param {string} chosen @param {(id: string) => void} choose */
export function callTree(root, chosen, choose) {
  const rows = flatten(root);
  const spans = rows.map(({ call }) => span(call));
  const first = spans[0][0];
  const whole = spans.reduce((longest, [, end]) => Math.max(longest, end - first), 1);
  return rows.map(({ call, depth }, index) => {
    const [[start, end], bar] = [spans[index], h('i')];
    bar.style.left = `${Math.min(98, (100 * (start - first)) / whole)}%`;
    bar.style.width = `${(100 * (end - start)) / whole}%`;
    const name = h(
      'span',
      { class: 'what' },
      h('code', {}, call.tool_name),
      h('small', { class: 'muted' }, brief(call.scope)),
    );
    name.style.setProperty('--depth', String(depth));
    const took = call.status === 'running' ? (end - start) / 1000 : call.duration_seconds;
    return h(
      'button',
      {
        class: depth > 0 && 'child',
        'data-key': call.run_id,
        'data-tool': call.tool_name,
        'data-status': call.status,
        'aria-pressed': String(call.run_id === chosen),
        onclick: () => choose(call.run_id),
      },
      name,
      status(call.status),
      h('span', { class: 'bar' }, bar),
      h('small', { class: 'muted took' }, duration(took)),
    );
  });
}
