// A run's tree of calls, each with a bar for when it ran.

/** @import { Run, StatusChange } from '../types.js' */
import { brief, dotted, duration, isOpen, itemOf, now, placeOf } from '../format.js';
import { html } from '../ui.js';
import { status } from './basics.js';
import { whyIdle } from './run-list.js';

/** Each parent before its children. @param {Run} run @returns {{call: Run, depth: number}[]} */
export function flatten(run, depth = 0) {
  return [{ call: run, depth }, ...(run.children ?? []).flatMap((child) => flatten(child, depth + 1))];
}

/**
 * The tree with what the stream has told since, so that a change shows before its whole record has been loaded.
 * @param {Run} root @param {Map<string, StatusChange>} changes The latest of each call.
 */
export function withChanges(root, changes) {
  const byParent = Map.groupBy(changes.values(), (change) => change.parent_run_id);
  /** @param {StatusChange} change @returns {Run} */
  const sketch = ({ name, args, ts, ...change }) => ({ ...change, tool_name: name, scope: args, queued_at: ts });
  /** @param {Run} call @returns {Run} */
  const update = (call) => {
    const known = new Set(call.children?.map((child) => child.run_id));
    const added = byParent.get(call.run_id)?.filter((change) => !known.has(change.run_id)) ?? [];
    const told = isOpen(call.status) && changes.get(call.run_id)?.status;
    return {
      ...call,
      status: told || call.status,
      children: [...(call.children ?? []), ...added.map(sketch)].map(update),
    };
  };
  return update(root);
}

/** @param {Run} call @returns {[number, number]} */
function span(call) {
  const start = Date.parse(call.started_at ?? call.queued_at);
  if (call.completed_at) return [start, Date.parse(call.completed_at)];
  return [start, call.status === 'running' ? now() : start + 1000 * (call.duration_seconds ?? 0)];
}

/** What tells it from its siblings. @param {Run} call */
function about(call) {
  const own = call.item ? dotted(itemOf(call), whyIdle(call)) : whyIdle(call) || brief(call.scope);
  return dotted(own, placeOf(call));
}

/** @param {Run} root @param {string} chosen @param {(id: string) => void} choose */
export function callTree(root, chosen, choose) {
  const rows = flatten(root);
  const [first] = span(root);
  // A call that was kept has the times of an earlier run.
  const spans = rows.map(({ call }) => (call.kept ? [first, first] : span(call)));
  const whole = spans.reduce((longest, [, end]) => Math.max(longest, end - first), 1);
  const row = (/** @type {(typeof rows)[0]} */ { call, depth }, /** @type {number} */ index) => {
    const [start, end] = spans[index];
    const bar = {
      left: `${Math.min(98, (100 * (start - first)) / whole)}%`,
      width: `${(100 * (end - start)) / whole}%`,
    };
    const took = call.status === 'running' ? (end - start) / 1000 : call.duration_seconds;
    return html`<button key=${call.run_id} class=${depth > 0 ? 'child' : null} data-tool=${call.tool_name}
      data-status=${call.status} aria-pressed=${call.run_id === chosen} onClick=${() => choose(call.run_id)}>
      <span class="what" style=${{ '--depth': depth }}>
        <code>${call.tool_name}</code><small class="muted">${about(call)}</small>
      </span>
      ${status(call.status)}
      <span class="bar">${!call.kept && html`<i style=${bar} />`}</span>
      <small class="muted took">${call.kept ? 'kept' : duration(took)}</small>
    </button>`;
  };
  return html`<div class="tree">${rows.map(row)}</div>`;
}
