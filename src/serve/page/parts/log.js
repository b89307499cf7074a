// The end of a call's log, or of the lines in all of it that hold some text. Both follow it as it grows.

/** @import { LogPiece, Run } from '../types.js' */
/** @import { Pen, Stretch } from './terminal.js' */
import { pages, query } from '../api.js';
import { count, shortId, visible } from '../format.js';
import { useLoad } from '../load.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';
import { Button, useWork } from './action.js';
import { empty, failure, Panel, warning } from './basics.js';
import { paint } from './terminal.js';

const FIRST_LINES = 1000;
const MOST_LINES = 16_000;
/** A log that only repeats an output of up to so many lines is not shown. */
const FEW_LINES = 20;
const POLL_MS = 1000;
const TYPING_MS = 200;

/** The server gives one call after another. @param {string} path @returns {Promise<LogPiece[]>} */
async function loadLines(path) {
  const lines = (await Array.fromAsync(pages(path))).flat();
  return lines.sort((one, other) => Date.parse(one.time) - Date.parse(other.time));
}

/** @param {string} text */
const escaped = (text) => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');

/** Marks each match, also one that spans several colours. @param {Stretch[]} stretches @param {?RegExp} pattern */
function drawn(stretches, pattern) {
  const whole = stretches.map(({ text }) => text).join('');
  const borders = [...(pattern ? whole.matchAll(pattern) : [])].flatMap((it) => [it.index, it.index + it[0].length]);
  /** @param {number} from @param {number} to */
  const coloured = (from, to) => {
    let end = 0;
    return stretches.map(({ text, pen }) => {
      const start = end;
      end += text.length;
      const part = whole.slice(Math.max(start, from), Math.min(end, to));
      return part && Object.keys(pen).length > 0 ? html`<span style=${pen}>${part}</span>` : part;
    });
  };
  return [0, ...borders].map((from, index) => {
    const part = coloured(from, borders[index] ?? whole.length);
    return index % 2 ? html`<mark>${part}</mark>` : part;
  });
}

/** What each call below this one is called in its log. @param {Run} call @returns {[string, string][]} */
function sources(call, above = '') {
  return (call.children ?? []).flatMap((child) => {
    const step = /^(?!turn:)\w+:([^[]+)/.exec(child.call ?? '')?.[1] ?? child.tool_name;
    const label = `${above}${step}${child.item ? ` ${visible(child.item.name)}` : ''}`;
    return [[child.run_id, label], ...sources(child, `${label}/`)];
  });
}

/** @param {Run} call */
async function download(call) {
  const parts = [];
  for await (const page of pages(`/runs/${call.run_id}/logs`)) parts.push(new Blob(page.map(({ text }) => text)));
  const href = URL.createObjectURL(new Blob(parts));
  const name = `${call.tool_name}-${shortId(call.run_id)}.log`;
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Stays at the end, unless the reader has scrolled up. @param {{call: Run, lines: LogPiece[], sought: string}} props */
function Lines({ call, lines, sought }) {
  const box = useRef(/** @type {?HTMLElement} */ (null));
  const isAtEnd = !box.current || box.current.scrollHeight - box.current.scrollTop - box.current.clientHeight < 24;
  useLayoutEffect(() => {
    if (isAtEnd) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines]);
  const pattern = sought ? new RegExp(escaped(sought), 'giu') : null;
  const labels = new Map(sources(call));
  /** A colour lasts until it is changed, unless a search has left lines out. @type {Map<string, Pen>} */
  const pens = new Map();
  // Keyed by content, a line keeps its place and its selection while older ones drop off the top.
  const seen = new Map();
  const line = (/** @type {LogPiece} */ { run_id, tool_name, stream, time, text }) => {
    const key = `${run_id} ${time} ${text}`;
    seen.set(key, (seen.get(key) ?? 0) + 1);
    const { stretches, pen } = paint(text, pens.get(run_id + stream) ?? {});
    if (!sought) pens.set(run_id + stream, pen);
    const from = labels.size > 0 ? (labels.get(run_id) ?? tool_name) : null;
    return html`<div key="${seen.get(key)} ${key}" class=${stream} data-from=${from}>${drawn(stretches, pattern)}</div>`;
  };
  return html`<div ref=${box} class="log mono" tabindex="0">${lines.map(line)}</div>`;
}

/** @param {{call: Run}} props */
export function Log({ call }) {
  const [typed, setTyped] = useState('');
  const [sought, setSought] = useState('');
  const [most, setMost] = useState(FIRST_LINES);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSought(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const path = `/runs/${call.run_id}/logs${query({ tail: most, grep: sought && `(?i)${escaped(sought)}`, raw: Boolean(sought) })}`;
  const { data: lines, error } = useLoad(path, loadLines, {
    matters: (change) => change.type !== 'tool_call' || change.cid === call.cid,
    everyMs: call.status === 'running' ? POLL_MS : 0,
  });
  const saving = useWork();
  const isShown = useRef(false);
  const repeatsOutput = lines && lines.length <= FEW_LINES && lines.map(({ text }) => text).join('') === call.output;
  isShown.current ||= Boolean(call.log_missing || (lines?.length && !repeatsOutput));
  if (!isShown.current) return null;

  const tools = html`<div class="row">
    <input type="search" placeholder="Search the whole log" aria-label="Search the whole log" value=${typed}
      onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setTyped(event.target.value)} />
    <${Button} isOff=${saving.isBusy} onClick=${() => saving.start(() => download(call))}>Download<//>
  </div>`;
  const isCut = (lines?.length ?? 0) >= most;
  const noun = sought ? 'matching line' : 'line';
  const none = lines ? (sought ? 'No line matches.' : 'Nothing was kept.') : 'Loading…';
  return html`<${Panel} title="Log" aside=${tools}>
    ${failure(saving.error, error)}
    ${call.log_missing && warning(call.log_missing)}
    ${lines?.length ? html`<${Lines} call=${call} lines=${lines} sought=${sought} />` : empty(none)}
    <footer class="row muted">
      ${lines && `${isCut ? 'The last ' : ''}${count(lines.length, noun)}`}
      ${isCut && most < MOST_LINES && html`<button class="link" onClick=${() => setMost(most * 4)}>Show more</button>`}
    </footer>
  <//>`;
}
