// Why a call asks for approval a second time: how it differs from what was shown before.

/** @import { Approval, Json, Waiting } from '../types.js' */
import { exact, sides, words } from '../format.js';
import { useApi } from '../load.js';
import { html } from '../ui.js';
import { hasFields } from './value.js';

/** @type {Record<string, string | undefined>} */
const PARTS = { scope: 'input', env: 'environment', shared_env: 'environment', cwd: 'folder', stdin: 'standard input' };
/** A longer value is only named, as the card shows it whole. */
const SHORT = 80;

/** @typedef {{path: string[], before: unknown, after: unknown}} Difference */

/** @param {unknown} value @returns {boolean} */
const hasParts = (value) => value === undefined || hasFields(value) || (Array.isArray(value) && value.every(hasFields));

/** @param {any} before @param {any} after @param {string[]} path @returns {Difference[]} */
function differences(before, after, path = []) {
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  if (!hasParts(before) || !hasParts(after)) return [{ path, before, after }];
  const nameOf = (/** @type {string} */ key) => (Array.isArray(after) && after[Number(key)]?.id) || key;
  const keys = Object.keys({ ...before, ...after });
  return keys.flatMap((key) => differences(before?.[key], after?.[key], [...path, nameOf(key)]));
}

/** @param {Difference} difference */
function line({ path: [part, ...within], before, after }) {
  const [old, now] = sides(before, after);
  const values = old.length + now.length < SHORT && html`: was <code>${old}</code>, is now <code>${now}</code>`;
  return html`<li>Its ${PARTS[part] ?? words(part)}${within.length > 0 && html` <code>${within.map(exact).join('.')}</code>`}${values}</li>`;
}

/** Nothing for a call that asks for the first time. @param {{call: Waiting}} props */
export function Renewal({ call }) {
  /** @type {Approval[]} */
  const requests = useApi(`/runs/${call.run_id}`, { matters: () => false }).data?.approvals ?? [];
  /** @type {Json | undefined} */
  const earlier = requests.filter(({ run_id }) => run_id === call.run_id).at(-2)?.preview;
  if (!earlier) return null;
  const found = differences(earlier, call.approval.preview);
  const outcome = call.started_at ? 'it has not gone on' : 'nothing ran';
  return html`<div class="notice warn" role="status">
    <p>The call is no longer what was shown, so ${outcome}. What differs:</p>
    <ul>${found.length > 0 ? found.map(line) : html`<li>The definition of the tool, or of one that it can call</li>`}</ul>
  </div>`;
}
