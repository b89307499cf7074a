// One run as it happens: its steps and calls, and the chosen call's input, output, log and transcript.

/** @import { Loaded } from '../load.js' */
/** @import { Approval, Change, Message, Run, StatusChange, ViewProps, Waiting, Workspace } from '../types.js' */
import { go } from '../address.js';
import { isNotFound, post, query } from '../api.js';
import {
  caller,
  cost,
  count,
  dotted,
  duration,
  exact,
  FAILURES,
  isOpen,
  itemOf,
  placeOf,
  shortId,
  time,
  visible,
} from '../format.js';
import { listen } from '../live.js';
import { definitionsOnly, useApi } from '../load.js';
import { SteadyButton, useWork } from '../parts/action.js';
import { WaitingCalls } from '../parts/approval.js';
import { failure, Heading, labelled, linkButton, notice, Panel, status, toolLink } from '../parts/basics.js';
import { callTree, flatten, withChanges } from '../parts/call-tree.js';
import { Changes } from '../parts/changes.js';
import { Log } from '../parts/log.js';
import { skipCondition, whyIdle } from '../parts/run-list.js';
import { StepGraph } from '../parts/step-graph.js';
import { transcript } from '../parts/transcript.js';
import { fields, hasFields, showValue } from '../parts/value.js';
import { mayControl } from '../rights.js';
import { html, useLayoutEffect, useState } from '../ui.js';

/** Durations and transcripts grow, and locks change hands, without any change of status. */
const POLL_MS = 1000;

/** @param {string} cid @param {boolean} isRunning */
const freshness = (cid, isRunning) => ({
  matters: (/** @type {Change} */ change) => change.type !== 'tool_call' || change.cid === cid,
  everyMs: isRunning ? POLL_MS : 0,
});

/** The latest change of each call of a tree, since the stream last opened. @param {string} cid */
function useChanges(cid) {
  const [{ changes }, setState] = useState({ changes: /** @type {Map<string, StatusChange>} */ (new Map()) });
  useLayoutEffect(() => {
    return listen((change) => {
      if (change.type !== 'tool_call') changes.clear();
      else if (change.cid === cid) setState({ changes: changes.set(change.run_id, change) });
    });
  }, [cid]);
  return changes;
}

/** The tool whose `finally` it does, if it is such a run. @param {Run} run */
function cleansUpAfter({ tool_name, children }) {
  const first = children?.find((call) => !call.kept);
  return first?.call?.startsWith('finally:') ? /^(.+)\.finally$/.exec(tool_name)?.[1] : undefined;
}

/** Cancel and Run again each keep a place of their own, so that a late click on one never meets the other. @param {{run: Run, workspace: Workspace}} props */
function Summary({ run, workspace }) {
  const work = useWork();
  const [wasOpen] = useState(isOpen(run.status));
  const isOwn = mayControl(workspace, run);
  const cancelling = useWork();
  const tokens = flatten(run).reduce((sum, { call }) => sum + (call.input_tokens ?? 0) + (call.output_tokens ?? 0), 0);
  const facts = dotted(
    `run ${shortId(run.run_id)}`,
    caller(run) ?? run.trigger_name,
    time(run.queued_at),
    duration(run.duration_seconds),
    tokens && count(tokens, 'token'),
    tokens && cost(run.cost),
  );
  const cleaned = cleansUpAfter(run);
  // A clean-up has no tool to run again, nor has a run whose tool is gone.
  const tool = useApi(`/tools/${run.tool_name}/`, { matters: definitionsOnly });
  const mayRetry = isOwn && !run.has_no_tool && tool.data && tool.data.may_run !== false && !isNotFound(tool.error);
  const isStopping = isOpen(run.status) && (cancelling.isBusy || Boolean(run.stopping));
  const cancel = () => cancelling.start(() => post(`/runs/${run.run_id}/cancel`));
  const retry = () =>
    work.start(async () => go(`#/runs/${(await post(`/runs/${run.run_id}/retry?wait=false`)).run_id}`));
  return html`
    <${Heading} title=${run.display_name} badge=${status(isStopping ? 'stopping' : run.status)} lead=${html`${toolLink(cleaned ?? run.tool_name)} · ${facts}`}>
      ${mayRetry && html`<${SteadyButton} isOff=${work.isBusy || isOpen(run.status)} onClick=${retry}>Run again<//>`}
      ${isOwn && wasOpen && html`<${SteadyButton} isOff=${isStopping || !isOpen(run.status)} onClick=${cancel}>Cancel<//>`}
    <//>
    ${run.retry_of && html`<p class="muted">A retry of <a href="#/runs/${run.retry_of}">run ${shortId(run.retry_of)}</a>.</p>`}
    ${isStopping && html`<p class="notice calm" role="status">It was cancelled, and is stopping. Its commands get a moment to end, and any clean-up still runs.</p>`}
    ${failure(work.error, isOpen(run.status) && !isStopping && cancelling.error)}
  `;
}

/** @param {Run} call @param {Approval[]} approvals Its own. The last is the one that counts. */
function record(call, approvals) {
  const decision = approvals.at(-1)?.decision;
  const facts = dotted(
    itemOf(call),
    placeOf(call),
    call.parent_run_id && call.cost && cost(call.cost),
    call.exit_code != null && `exit code ${call.exit_code}`,
    (call.attempts ?? 0) > 1 && `${call.attempts} attempts`,
    decision && `${decision.verdict} by ${decision.by} via ${decision.via}`,
  );
  const condition = skipCondition(call);
  const hasOutput = call.output != null && call.output !== '';
  const parts = [
    call.error && notice(call.error, call.hint),
    call.kept &&
      html`<p class="notice calm">It did not run again: its result is kept from <a href="#/runs/${call.retry_of}">the earlier run</a>, which has its log.</p>`,
    whyIdle(call) && html`<p class="notice calm">${whyIdle(call)}</p>`,
    condition &&
      html`<details><summary class="muted">The condition</summary><pre>${visible(condition)}</pre></details>`,
    call.rerun_reason && html`<p class="muted">It ran because ${visible(call.rerun_reason)}.</p>`,
    call.card_id && html`<div>${linkButton('Read the card', `#/cards${query({ card: call.card_id })}`)}</div>`,
    hasFields(call.scope) && labelled('Input', fields(call.scope, exact)),
    hasOutput && labelled(call.output_truncated ? 'Output, with its middle cut' : 'Output', showValue(call.output)),
  ];
  const nothing = html`<p class="muted">${isOpen(call.status) ? 'No output yet.' : 'No input and no output.'}</p>`;
  const title = call.parent_run_id ? (call.display_name ?? call.tool_name) : 'Details';
  return html`<${Panel} title=${title} aside=${html`<small class="muted">${facts}</small>`}>
    <div class="stack padded">${parts.some(Boolean) ? parts : nothing}</div>
  <//>`;
}

/** @param {{call: Run}} props */
function Conversation({ call }) {
  /** @type {Message[] | undefined} */
  const messages = useApi(`/runs/${call.run_id}/transcript`, freshness(call.cid, call.status === 'running')).data
    ?.messages;
  return messages?.length ? html`<${Panel} title="Transcript">${transcript(messages)}<//>` : null;
}

/** @param {ViewProps & {asked: Run}} props `asked` may be any call of the tree. */
function Tree({ workspace, asked }) {
  const [chosen, choose] = useState(asked.run_id);
  const [isRunning, setRunning] = useState(false);
  const { cid } = asked;
  /** @type {Loaded<Run>} */
  const { data: stored = asked.parent_run_id ? undefined : asked, error } = useApi(
    `/runs/${cid}`,
    freshness(cid, isRunning),
  );
  /** @type {Waiting[]} */
  const waiting = useApi('/approvals', freshness(cid, false)).data ?? [];
  const changes = useChanges(cid);
  useLayoutEffect(() => setRunning(['queued', 'running'].includes(stored?.status ?? '')), [stored?.status]);
  if (!stored) return failure(error);

  const root = withChanges(stored, changes);
  const find = (/** @type {Run} */ tree) => flatten(tree).find(({ call }) => call.run_id === chosen)?.call;
  const hasGraph = (root.steps?.length ?? 0) > 1 || Boolean(root.steps && root.children?.some(({ item }) => item));
  const call = find(stored) ?? find(root) ?? stored;
  return html`
    <${Summary} run=${root} workspace=${workspace} />
    ${failure(error)}
    <${WaitingCalls} calls=${waiting.filter((call) => call.cid === cid)} root=${workspace.root} />
    ${hasGraph && html`<${Panel} title="Steps"><${StepGraph} run=${root} chosen=${chosen} choose=${choose} /><//>`}
    ${Boolean(root.children?.length) && html`<${Panel} title="Calls">${callTree(root, chosen, choose)}<//>`}
    ${record(call, root.approvals?.filter(({ run_id }) => run_id === chosen) ?? [])}
    ${FAILURES.includes(call.status) && !call.kept && html`<${Changes} key="changes ${chosen}" run=${call} />`}
    <${Log} key="log ${chosen}" call=${call} />
    <${Conversation} key="conversation ${chosen}" call=${call} />
  `;
}

/** @param {ViewProps & {id: string}} props */
export function RunView({ id, ...props }) {
  const { data: asked, error } = useApi(`/runs/${id}`, { matters: (change) => change.type === 'ready' });
  return asked ? html`<${Tree} asked=${asked} ...${props} />` : failure(error);
}
