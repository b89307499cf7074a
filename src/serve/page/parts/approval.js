// The calls that wait, each with exactly what would run.

/** @import { Loaded } from '../load.js' */
/** @import { Run, Tool, Waiting } from '../types.js' */
/** @import { Decide } from './decision.js' */
import { mayPass, post, query } from '../api.js';
import { brief, caller, count, dotted, itemOf, shortId, time, visible } from '../format.js';
import { reloadAll } from '../live.js';
import { definitionsOnly, useApi, useReconnection } from '../load.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';
import { failure, toolLink } from './basics.js';
import { Decision } from './decision.js';
import { plan, riskOf } from './plan.js';
import { Renewal } from './renewal.js';
import { hasFields } from './value.js';

/** @param {Run} call */
const nameOf = (call) => call.display_name ?? call.tool_name;

/** An inline step is named below the tool that it is written in. @param {Run} call @param {Tool[]} tools */
function toolOf({ tool_name }, tools) {
  const named = (/** @type {string} */ name) => tools.find((tool) => tool.name === name);
  return named(tool_name) ?? named(tool_name.replace(/\.[^.]*$/, ''));
}

/** @param {{call: Waiting, tool?: Tool, root: string, children?: unknown}} props */
function Call({ call, tool, root, children }) {
  const { preview } = call.approval;
  return html`<div class="stack padded call">
    <${Renewal} call=${call} />
    <div class="stack tight">
      ${tool?.description && html`<p class="lead">${tool.description}</p>`}
      ${call.item && html`<p>${itemOf(call)}</p>`}
      <p class="row">${tool && toolLink(tool.name)}${hasFields(preview) && riskOf(preview)}</p>
    </div>
    ${plan(preview, root)}
    ${children}
  </div>`;
}

/** The calls of one run. @param {{calls: Waiting[], tools: Tool[], root: string, decide: Decide}} props */
function Card({ calls, tools, root, decide }) {
  const [first] = calls;
  const isJoint = calls.length > 1;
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

/** @typedef {{decided: Waiting[], verb: string, error?: unknown}} Outcome */

/** @param {Outcome} outcome */
function decisionNotice({ decided: [first, ...others], verb }) {
  const what =
    others.length > 0 ? `${others.length + 1} calls` : html`${nameOf(first)} <code>${brief(first.scope)}</code>`;
  return html`<p class="notice calm" role="status">
    You ${verb === 'approve' ? 'approved' : 'denied'} ${what} <a href="#/runs/${first.cid}">See the run</a>
  </p>`;
}

/** Nothing, while the calls are still listed as they were. @param {Outcome} last @param {Waiting[]} waiting */
function outcomeOf(last, waiting) {
  const still = waiting.filter((call) => last.decided.some(({ run_id }) => run_id === call.run_id));
  const isRenewed = still.some((call) => !last.decided.some(({ digest }) => digest === call.digest));
  if (isRenewed) return html`<p class="notice calm" role="status">The call has changed, and asks again.</p>`;
  if (last.error) return failure(last.error);
  return still.length === 0 && decisionNotice(last);
}

/** @param {{calls: Waiting[], root: string}} props `root` is the workspace's folder. */
export function WaitingCalls({ calls, root }) {
  /** @type {Loaded<Tool[]>} */
  const tools = useApi(calls.length > 0 && '/tools?all=true', { matters: definitionsOnly });
  const [last, setLast] = useState(/** @type {?Outcome} */ (null));
  useReconnection(() => mayPass(last?.error) && setLast(null));
  const outcome = last && outcomeOf(last, calls);
  const place = useRef(/** @type {?HTMLElement} */ (null));
  // The button that had the focus goes with its card.
  useLayoutEffect(() => {
    if (outcome) place.current?.focus({ preventScroll: !last?.error });
  }, [last, Boolean(outcome)]);

  /** By the calls' digests, so that it decides nothing but what is shown. @type {Decide} */
  const decide = async (decided, verb, reason) => {
    const digest = decided.map((call) => call.digest).join();
    setLast(null);
    try {
      await post(`/runs/${decided[0].run_id}/${verb}${query({ wait: 'false', digest, reason })}`);
      setLast({ decided, verb });
    } catch (error) {
      setLast({ decided, verb, error });
    }
    reloadAll();
  };

  const card = (/** @type {[string, Waiting[]]} */ [cid, own]) =>
    html`<${Card} key=${cid} calls=${own} tools=${tools.data ?? []} root=${root} decide=${decide} />`;
  return html`
    <div ref=${place} class="outcome" tabindex="-1">${outcome}</div>
    ${(tools.data || tools.error) && [...Map.groupBy(calls, ({ cid }) => cid)].map(card)}
  `;
}
