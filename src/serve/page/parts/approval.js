// The calls that wait, each with exactly what would run.

/** @import { Loaded } from '../load.js' */
/** @import { Approval, Run, Tool, Waiting } from '../types.js' */
/** @import { Decide } from './decision.js' */
import { ApiError, call as get, post, query } from '../api.js';
import { brief, caller, count, dotted, shortId, time, visible } from '../format.js';
import { reloadAll } from '../live.js';
import { definitionsOnly, useApi } from '../load.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';
import { failure, toolLink, warning } from './basics.js';
import { Decision } from './decision.js';
import { plan, riskOf } from './plan.js';
import { hasFields } from './value.js';

/** @param {Run} call */
const nameOf = (call) => call.display_name ?? call.tool_name;

/** An inline step is named below the tool that it is written in. @param {Run} call @param {Tool[]} tools */
function toolOf({ tool_name }, tools) {
  const named = (/** @type {string} */ name) => tools.find((tool) => tool.name === name);
  return named(tool_name) ?? named(tool_name.replace(/\.[^.]*$/, ''));
}

/** A call asks a second time only when it is no longer what was shown. @param {Waiting} call */
function useChangeWarning(call) {
  /** @type {Approval[]} */
  const requests = useApi(`/runs/${call.run_id}`, { matters: () => false }).data?.approvals ?? [];
  const outcome = call.started_at ? 'it has not gone on' : 'nothing ran';
  const hasChanged = requests.filter(({ run_id }) => run_id === call.run_id).length > 1;
  return hasChanged && warning(`The tool changed, so ${outcome}. This is what would run now.`);
}

/** @param {{call: Waiting, tool?: Tool, root: string, children?: unknown}} props */
function Call({ call, tool, root, children }) {
  const { preview } = call.approval;
  return html`<div class="stack padded call">
    ${useChangeWarning(call)}
    <div class="stack tight">
      ${tool?.description && html`<p class="lead">${tool.description}</p>`}
      <p class="row">${tool && toolLink(tool.name)}${hasFields(preview) && riskOf(preview)}</p>
    </div>
    ${plan(preview, root)}
    ${children}
  </div>`;
}

/** The calls of one run. @param {{calls: Waiting[], tools: Tool[], root: string, decide: Decide}} props */
function Card({ calls, tools, root, decide }) {
  const [[first], isJoint] = [calls, calls.length > 1];
  const mayDecide = first.may_decide ?? true;
  const facts = dotted(
    first.trigger_name !== 'manual' && first.trigger_name,
    caller(first),
    `waits until ${time(first.approval.expires_at)}`,
  );
  const remark = (/** @type {string | undefined} */ said) =>
    said &&
    html`<blockquote key=${said}><small class="muted">The model said</small><p>${visible(said)}</p></blockquote>`;
  const show = (/** @type {Waiting} */ call) =>
    html`<${Call} key=${call.digest} call=${call} root=${root} tool=${toolOf(call, tools)}>
      ${mayDecide && html`<${Decision} calls=${[call]} decide=${decide} />`}
    <//>`;
  // Under a new key the buttons rest again, so "all" is never more than was seen.
  const together = html`<footer key=${calls.map(({ digest }) => digest).join()} class="stack">
    <${Decision} calls=${calls} decide=${decide} />
  </footer>`;
  return html`<section class="panel approval ${isJoint ? 'joint' : ''}">
    <header>
      <h2>${isJoint ? `${count(calls.length, 'call')} need` : `${nameOf(first)} needs`} approval</h2>
      <small><a href="#/runs/${first.cid}">Run ${shortId(first.cid)}</a> · ${facts}</small>
    </header>
    ${[...new Set(calls.map(({ said }) => said))].map(remark)}
    ${calls.map(show)}
    ${mayDecide ? isJoint && together : html`<footer class="muted">This token may not decide this.</footer>`}
  </section>`;
}

/** @param {Waiting[]} shown */
async function isAskedAnew(shown) {
  /** @type {Waiting[]} */
  const waiting = await get('/approvals');
  return waiting.some((call) => shown.some(({ run_id, digest }) => call.run_id === run_id && call.digest !== digest));
}

/** @typedef {{decided: Waiting[], verb: string, error?: unknown}} Outcome */

/** @param {Outcome} outcome */
function receipt({ decided: [first, ...others], verb }) {
  const what =
    others.length > 0 ? `${others.length + 1} calls` : html`${nameOf(first)} <code>${brief(first.scope)}</code>`;
  return html`<p class="notice calm" role="status">
    You ${verb === 'approve' ? 'approved' : 'denied'} ${what} <a href="#/runs/${first.cid}">See the run</a>
  </p>`;
}

/** @param {{calls: Waiting[], root: string}} props `root` is the workspace's folder. */
export function WaitingCalls({ calls, root }) {
  /** @type {Loaded<Tool[]>} */
  const tools = useApi(calls.length > 0 && '/tools?all=true', { matters: definitionsOnly });
  const [[last, setLast], place] = [
    useState(/** @type {?Outcome} */ (null)),
    useRef(/** @type {?HTMLElement} */ (null)),
  ];
  // The button that had the focus goes with its card.
  useLayoutEffect(() => {
    if (last) place.current?.focus({ preventScroll: !last.error });
  }, [last]);

  /** By the calls' digests, so that it decides nothing but what is shown. @type {Decide} */
  const decide = async (decided, verb, reason) => {
    const digest = decided.map((call) => call.digest).join();
    setLast(null);
    try {
      await post(`/runs/${decided[0].run_id}/${verb}${query({ wait: 'false', digest, reason })}`);
      setLast({ decided, verb });
    } catch (error) {
      const hasChanged =
        error instanceof ApiError && error.status === 409 && (await isAskedAnew(decided).catch(() => false));
      if (!hasChanged) setLast({ decided, verb, error });
    }
    reloadAll();
  };

  const card = (/** @type {[string, Waiting[]]} */ [cid, own]) =>
    html`<${Card} key=${cid} calls=${own} tools=${tools.data ?? []} root=${root} decide=${decide} />`;
  const isOver = last && !calls.some((call) => last.decided.some(({ run_id }) => run_id === call.run_id));
  return html`
    <div ref=${place} class="outcome" tabindex="-1">${failure(last?.error) ?? (isOver && receipt(last))}</div>
    ${(tools.data || tools.error) && [...Map.groupBy(calls, ({ cid }) => cid)].map(card)}
  `;
}
