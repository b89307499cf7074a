// The calls that wait, each with exactly what would run.

/** @import { Loaded } from '../load.js' */
/** @import { Approval, Run, Tool, Waiting } from '../types.js' */
import { ApiError, call as get, post, query } from '../api.js';
import { brief, shortId, time, visible } from '../format.js';
import { reloadAll } from '../live.js';
import { definitionsOnly, useApi } from '../load.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';
import { SteadyButton, useWork } from './action.js';
import { failure, toolLink, warning } from './basics.js';
import { plan, riskOf } from './plan.js';
import { hasFields } from './value.js';

/** @typedef {(waiting: Waiting, verb: 'approve' | 'deny', reason?: string) => Promise<void>} Decide */

/** @param {Run} call */
const nameOf = (call) => call.display_name ?? call.tool_name;

/** A call asks a second time only when it is no longer what was shown. @param {Waiting} call */
function useChangeWarning(call) {
  /** @type {Approval[]} */
  const requests = useApi(`/runs/${call.run_id}`, { matters: () => false }).data?.approvals ?? [];
  const outcome = call.started_at ? 'it has not gone on' : 'nothing ran';
  const hasChanged = requests.filter(({ run_id }) => run_id === call.run_id).length > 1;
  return hasChanged && warning(`The tool changed, so ${outcome}. This is what would run now.`);
}

/** @param {{call: Waiting, tool?: Tool, root: string, isBusy: boolean, decide: Decide}} props */
function Card({ call, tool, root, isBusy, decide }) {
  const { policy, preview, expires_at } = call.approval;
  const [reason, setReason] = useState('');
  const obstacle =
    (policy === 'admin' && 'Only an admin can approve this,') ||
    (!hasFields(preview) && 'What it would run is private, so it can only be approved');
  const approve = obstacle
    ? html`<p>${obstacle} in a terminal: <code>tools approve ${shortId(call.run_id)}</code></p>`
    : html`<${SteadyButton} class="primary" isOff=${isBusy} onClick=${() => decide(call, 'approve')}>Approve<//>`;
  return html`<section class="panel approval">
    <header>
      <h2>${nameOf(call)} needs approval</h2>
      <small><a href="#/runs/${call.cid}">Run ${shortId(call.cid)}</a> · waits until ${time(expires_at)}</small>
    </header>
    <div class="stack padded">
      ${useChangeWarning(call)}
      <div class="stack tight">
        ${tool?.description && html`<p class="lead">${tool.description}</p>`}
        <p class="row">${tool && toolLink(tool.name)}${hasFields(preview) && riskOf(preview)}</p>
      </div>
      ${call.said && html`<blockquote><small class="muted">The model said</small><p>${visible(call.said)}</p></blockquote>`}
      ${plan(preview, root)}
      <div class="decision">
        ${approve}
        <input placeholder="Why not? (optional)" aria-label="Reason for denying" value=${reason}
          onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setReason(event.target.value)} />
        <${SteadyButton} class="danger" isOff=${isBusy} onClick=${() => decide(call, 'deny', reason)}>Deny<//>
      </div>
    </div>
  </section>`;
}

/** @param {Waiting} call */
async function isAskedAnew({ run_id, digest }) {
  /** @type {Waiting[]} */
  const waiting = await get('/approvals');
  return waiting.some((call) => call.run_id === run_id && call.digest !== digest);
}

/** @param {{calls: Waiting[], root: string}} props `root` is the workspace's folder. */
export function WaitingCalls({ calls, root }) {
  /** @type {Loaded<Tool[]>} */
  const tools = useApi(calls.length > 0 && '/tools?all=true', { matters: definitionsOnly });
  const [work, outcome] = [useWork(), useRef(/** @type {?HTMLElement} */ (null))];
  const [last, setLast] = useState(/** @type {?{call: Waiting, verb: string}} */ (null));
  // The button that had the focus goes with its card.
  useLayoutEffect(() => {
    if (last || work.error) outcome.current?.focus({ preventScroll: !work.error });
  }, [last, work.error]);

  /** By the call's own id and digest, so that it decides nothing but what is shown. @type {Decide} */
  const decide = (call, verb, reason) =>
    work.start(async () => {
      setLast(null);
      try {
        await post(`/runs/${call.run_id}/${verb}${query({ wait: 'false', digest: call.digest, reason })}`);
        setLast({ call, verb });
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 409 && (await isAskedAnew(call)))) throw error;
      } finally {
        reloadAll();
      }
    });

  const card = (/** @type {Waiting} */ call) =>
    html`<${Card} key=${call.digest} call=${call} root=${root} decide=${decide}
      isBusy=${work.isBusy} tool=${tools.data?.find(({ name }) => name === call.tool_name)} />`;
  const done =
    last &&
    !calls.some(({ run_id }) => run_id === last.call.run_id) &&
    html`<p class="notice calm" role="status">
      You ${last.verb === 'approve' ? 'approved' : 'denied'} ${nameOf(last.call)} <code>${brief(last.call.scope)}</code>
      ${' '}<a href="#/runs/${last.call.cid}">See the run</a>
    </p>`;
  return html`
    <div ref=${outcome} class="outcome" tabindex="-1">${failure(work.error) ?? done}</div>
    ${(tools.data || tools.error) && calls.map(card)}
  `;
}
