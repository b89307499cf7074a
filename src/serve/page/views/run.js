// One run as it happens: its tree of calls, and the chosen call's input, output, log and transcript.

/** @import { Page } from '../page.js' */
/** @import { Approval, LogPiece, Message, Run } from '../types.js' */
import { call as get, post } from '../api.js';
import { h, patch } from '../dom.js';
import { count, duration, isOpen, shortId, time, visible } from '../format.js';
import { listen } from '../live.js';
import { approvalCard } from '../parts/approval.js';
import { action, heading, linkButton, notice, panel, status, toolLink } from '../parts/basics.js';
import { applyChange, callTree, flatten } from '../parts/call-tree.js';
import { transcript } from '../parts/transcript.js';
import { fields, showValue } from '../parts/value.js';

/** Logs and transcripts grow without any change of status. */
const POLL_MS = 1000;
/** `tools runs logs` prints all of a longer log. */
const LOG_LINES = 2000;

/** @param {Run} run @param {Element} errors */
function summary(run, errors) {
  const tokens = flatten(run).reduce((sum, { call }) => sum + (call.input_tokens ?? 0) + (call.output_tokens ?? 0), 0);
  const facts = [
    `run ${shortId(run.run_id)}`,
    run.trigger_name,
    time(run.queued_at),
    duration(run.duration_seconds),
    tokens && count(tokens, 'token'),
  ];
  const retry = async () =>
    void (location.hash = `#/runs/${(await post(`/runs/${run.run_id}/retry?wait=false`)).run_id}`);
  return heading(
    [run.display_name, status(run.status)],
    [toolLink(run.tool_name), ` · ${facts.filter(Boolean).join(' · ')}`],
    run.card_id && linkButton('Read the card', `#/cards?card=${encodeURIComponent(run.card_id)}`),
    isOpen(run.status)
      ? action('Cancel', errors, () => post(`/runs/${run.run_id}/cancel`))
      : action('Run again', errors, retry),
  );
}

/** @param {Run} call @param {Approval[]} approvals */
function record(call, approvals) {
  const decisions = approvals.map(
    ({ decision }) => decision && `${decision.verdict} by ${decision.by} via ${decision.via}`,
  );
  const facts = [
    call.exit_code != null && `exit code ${call.exit_code}`,
    (call.attempts ?? 0) > 1 && `${call.attempts} attempts`,
    ...decisions,
  ];
  const hasOutput = call.output != null && call.output !== '';
  /** @param {string} title @param {HTMLElement} body */
  const section = (title, body) => h('div', { class: 'stack tight' }, h('h3', { class: 'label' }, title), body);
  const parts = [
    call.error && notice(call.error, call.hint),
    Object.keys(call.scope).length > 0 && section('Input', fields(call.scope)),
    hasOutput && section(call.output_truncated ? 'Output, with its middle cut' : 'Output', showValue(call.output)),
  ].filter((part) => part instanceof Node);
  const nothing = h('p', { class: 'muted' }, isOpen(call.status) ? 'No output yet.' : 'No input and no output.');
  return panel(
    call.parent_run_id ? (call.display_name ?? call.tool_name) : 'Details',
    h('div', { class: 'stack padded' }, parts.length > 0 ? parts : nothing),
    h('small', { class: 'muted' }, facts.filter(Boolean).join(' · ')),
  );
}

/** Follows the end of the log, unless the reader has scrolled up. @param {HTMLElement} log @param {LogPiece[]} pieces */
function showLog(log, pieces) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  const clean = (/** @type {string} */ text) =>
    visible(text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, '').replace(/\r\n?/g, '\n'));
  patch(log, pieces, () => pieces.map(({ stream, text }) => h('span', { class: stream }, clean(text))));
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/** @param {Page} page @param {string} id */
export async function run(page, id) {
  /** @type {Run} */
  const asked = await get(`/runs/${id}`);
  /** @type {Run} */
  let root = asked.parent_run_id ? await get(`/runs/${asked.cid}`) : asked;
  let chosen = asked.run_id;
  const [top, errors, waiting, details, talk] = [h('div'), h('div'), h('div', { class: 'stack' }), h('div'), h('div')];
  const [tree, log] = [h('div', { class: 'tree' }), h('pre', { class: 'log', tabindex: 0 })];
  const [treePanel, logPanel] = [panel('Calls', tree), panel('Log', log)];
  const chosenCall = () => flatten(root).find(({ call }) => call.run_id === chosen)?.call ?? root;
  const choose = (/** @type {string} */ id) => ((chosen = id), draw(), reload());

  const draw = () => {
    const [calls, approvals, { children, ...call }] = [flatten(root), root.approvals ?? [], chosenCall()];
    patch(top, root, () => summary(root, errors));
    treePanel.hidden = calls.length === 1;
    patch(tree, [root, chosen, root.status === 'running' && Date.now()], () => callTree(root, chosen, choose));
    patch(details, call, () =>
      record(
        call,
        approvals.filter((approval) => approval.run_id === chosen),
      ),
    );
    const undecided = calls.flatMap(({ call }) => {
      const approval = approvals.findLast((approval) => approval.run_id === call.run_id);
      return call.status === 'awaiting_approval' && approval && !approval.decision ? [{ call, approval }] : [];
    });
    patch(waiting, undecided, () => undecided.map(({ call, approval }) => approvalCard(call, approval)));
  };

  page.show(root.display_name ?? root.tool_name, top, errors, waiting, treePanel, details, logPanel, talk);
  listen((change) => {
    if (change.type !== 'tool_call' || change.cid !== root.cid) return;
    applyChange(root, change);
    draw();
  }, page.left);
  const reload = await page.keepFresh(
    async () => {
      /** @type {[Run, LogPiece[], {messages: Message[]}]} */
      const [fresh, pieces, { messages }] = await Promise.all([
        get(`/runs/${root.cid}`),
        get(`/runs/${chosen}/logs?tail=${LOG_LINES}`),
        get(`/runs/${chosen}/transcript`),
      ]);
      root = fresh;
      draw();
      logPanel.hidden = pieces.length === 0 || pieces.map(({ text }) => text).join('') === chosenCall().output;
      showLog(log, pieces);
      patch(talk, messages, () => messages.length > 0 && panel('Transcript', transcript(messages)));
    },
    (change) => change.type !== 'tool_call' || change.cid === root.cid,
  );
  page.every(POLL_MS, () => root.status === 'running' && reload());
}
