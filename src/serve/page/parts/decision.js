// Approve and Deny, for one waiting call or for several of one run.

/** @import { Waiting } from '../types.js' */
import { shortId } from '../format.js';
import { html, useState } from '../ui.js';
import { SteadyButton, useWork } from './action.js';
import { hasFields } from './value.js';

/** @typedef {(calls: Waiting[], verb: 'approve' | 'deny', reason?: string) => Promise<void>} Decide */

/** Why the page cannot approve it. @param {Waiting} call */
function obstacle({ approval: { policy, preview }, why_not_approve }) {
  if (policy === 'admin') return 'Only an admin can approve this,';
  if (why_not_approve) return `It writes a definition, and ${why_not_approve}. So it can only be approved`;
  return !hasFields(preview) && 'What it would run is private, so it can only be approved';
}

/** @param {{calls: Waiting[], decide: Decide}} props */
export function Decision({ calls, decide }) {
  const { isBusy, start } = useWork();
  const [reason, setReason] = useState('');
  const all = calls.length > 1 ? ` all ${calls.length}` : '';
  const blocked = calls.find(obstacle);
  const approve = () => start(() => decide(calls, 'approve'));
  const deny = () => start(() => decide(calls, 'deny', reason));
  const instead =
    blocked && html`<p>${obstacle(blocked)} in a terminal: <code>tools approve ${shortId(blocked.run_id)}</code></p>`;
  return html`
    <div class="decision">
      ${instead ?? html`<${SteadyButton} class="primary" isOff=${isBusy} onClick=${approve}>Approve${all}<//>`}
      <input placeholder="Why not? (optional)" aria-label="Reason for denying${all}" value=${reason}
        onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setReason(event.target.value)} />
      <${SteadyButton} class="danger" isOff=${isBusy} onClick=${deny}>Deny${all}<//>
    </div>
  `;
}
