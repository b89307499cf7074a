// The end of a call's log, or of the lines in all of it that hold some text. Both follow it as it grows.

/** @import { LogPiece, Run } from '../types.js' */
import { pages, query } from '../api.js';
import { count, shortId, visible } from '../format.js';
import { useLoad } from '../load.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';
import { Button, useWork } from './action.js';
import { empty, failure, Panel, warning } from './basics.js';

const [FIRST_LINES, MOST_LINES] = [1000, 16_000];
/** A log that only repeats an output of up to so many lines is not shown. */
const FEW_LINES = 20;
const [POLL_MS, TYPING_MS] = [1000, 200];

/** @param {string} path @returns {Promise<LogPiece[]>} */
const loadLines = async (path) => (await Array.fromAsync(pages(path))).flat();

/** @param {string} text */
const escaped = (text) => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');

/** Without colours and cursor movements. @param {string} text */
const clean = (text) => visible(text.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, '').replace(/\r\n?/g, '\n'));

/** @param {Run} call */
async function download(call) {
  const parts = [];
  for await (const page of pages(`/runs/${call.run_id}/logs`)) parts.push(new Blob(page.map(({ text }) => text)));
  const [href, name] = [URL.createObjectURL(new Blob(parts)), `${call.tool_name}-${shortId(call.run_id)}.log`];
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Stays at the end, unless the reader has scrolled up. @param {{lines: LogPiece[], sought: string}} props */
function Lines({ lines, sought }) {
  const box = useRef(/** @type {?HTMLElement} */ (null));
  const isAtEnd = !box.current || box.current.scrollHeight - box.current.scrollTop - box.current.clientHeight < 24;
  useLayoutEffect(() => {
    if (isAtEnd) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines]);
  const [pattern, hasSeveralCalls] = [
    new RegExp(`(${escaped(sought)})`, 'iu'),
    lines.some((it) => it.run_id !== lines[0].run_id),
  ];
  /** @param {string} text */
  const marked = (text) => text.split(pattern).map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part));
  // Keyed by content, a line keeps its place and its selection while older ones drop off the top.
  const seen = new Map();
  const line = (/** @type {LogPiece} */ { run_id, tool_name, stream, time, text }) => {
    const key = `${run_id} ${time} ${text}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return html`<div key="${seen.get(key)} ${key}" class=${stream} data-from=${hasSeveralCalls ? tool_name : null}>
      ${sought ? marked(clean(text)) : clean(text)}
    </div>`;
  };
  return html`<div ref=${box} class="log mono" tabindex="0">${lines.map(line)}</div>`;
}

/** @param {{call: Run}} props */
export function Log({ call }) {
  const [[typed, setTyped], [sought, setSought], [most, setMost]] = [useState(''), useState(''), useState(FIRST_LINES)];
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSought(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const path = `/runs/${call.run_id}/logs${query({ tail: most, grep: sought && `(?i)${escaped(sought)}` })}`;
  const { data: lines, error } = useLoad(path, loadLines, {
    matters: (change) => change.type !== 'tool_call' || change.cid === call.cid,
    everyMs: call.status === 'running' ? POLL_MS : 0,
  });
  const [saving, isShown] = [useWork(), useRef(false)];
  const repeatsOutput = lines && lines.length <= FEW_LINES && lines.map(({ text }) => text).join('') === call.output;
  isShown.current ||= Boolean(call.log_missing || (lines?.length && !repeatsOutput));
  if (!isShown.current) return null;

  const tools = html`<div class="row">
    <input type="search" placeholder="Search the whole log" aria-label="Search the whole log" value=${typed}
      onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setTyped(event.target.value)} />
    <${Button} isOff=${saving.isBusy} onClick=${() => saving.start(() => download(call))}>Download<//>
  </div>`;
  const [isCut, noun] = [lines?.length === most, sought ? 'matching line' : 'line'];
  const none = lines ? (sought ? 'No line matches.' : 'Nothing was kept.') : 'Loading…';
  return html`<${Panel} title="Log" aside=${tools}>
    ${failure(saving.error, error)}
    ${call.log_missing && warning(call.log_missing)}
    ${lines?.length ? html`<${Lines} lines=${lines} sought=${sought} />` : empty(none)}
    <footer class="row muted">
      ${lines && `${isCut ? 'The last ' : ''}${count(lines.length, noun)}`}
      ${isCut && most < MOST_LINES && html`<button class="link" onClick=${() => setMost(most * 4)}>Show more</button>`}
    </footer>
  <//>`;
}
