// A call that waits, with exactly what would run.

/** @import { Approval, Run } from '../types.js' */
import { post } from '../api.js';
import { h } from '../dom.js';
import { shortId, time } from '../format.js';
import { action } from './basics.js';
import { fields } from './value.js';

/** @param {Run & {said?: string}} call @param {Approval} approval */
export function approvalCard(call, approval) {
  const errors = h('div');
  const reason = h('input', { type: 'text', placeholder: 'Why not? (optional)', 'aria-label': 'The reason for a denial' });
  // By the call's own id, so that it can never decide a later call of the same run.
  const decide = (/** @type {string} */ verb) => async () => {
    const why = verb === 'deny' ? `&reason=${encodeURIComponent(reason.value)}` : '';
    await post(`/runs/${call.run_id}/${verb}?wait=false${why}`);
    location.hash = `#/runs/${call.cid}`;
  };
  const approve =
    approval.policy === 'admin'
      ? h(
          'span',
          {},
          'Only an admin can approve this, in a terminal: ',
          h('code', {}, `tools approve ${shortId(call.run_id)}`),
        )
      : action('Approve', errors, decide('approve'), { class: 'primary' });
  return h(
    'section',
    { class: 'panel approval' },
    h(
      'header',
      {},
      h('h2', {}, `${call.display_name ?? call.tool_name} needs approval`),
      h(
        'small',
        {},
        h('a', { href: `#/runs/${call.cid}` }, `Run ${shortId(call.cid)}`),
        ` · waits until ${time(approval.expires_at)}`,
      ),
    ),
    h(
      'div',
      { class: 'stack padded' },
      fields(call.said ? { 'the model said': call.said, ...approval.preview } : approval.preview),
      errors,
      h('div', { class: 'row' }, approve, action('Deny', errors, decide('deny')), reason),
    ),
  );
}
