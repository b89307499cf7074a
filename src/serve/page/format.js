// Small values in words. Times are in the workspace's zone and by the server's clock.

/** @import { Json, Run, Workspace } from './types.js' */

const BRIEF_LETTERS = 60;

const clock = { zone: 'UTC', ahead: 0 };

/** @param {Workspace} workspace */
export function setClock(workspace) {
  const zone = isKnown(workspace.timezone) ? workspace.timezone : workspace.utc_offset;
  Object.assign(clock, { zone, ahead: Date.parse(workspace.now) - Date.now() });
}

/** A browser knows zones only by name, and the server's may have none. @param {string} timeZone */
function isKnown(timeZone) {
  try {
    new Intl.DateTimeFormat(undefined, { timeZone });
    return true;
  } catch {
    return false;
  }
}

export const now = () => Date.now() + clock.ahead;

/** Swedish writes a day as 2026-03-25. @param {string | number} moment */
const dayOf = (moment) => new Date(moment).toLocaleDateString('sv-SE', { timeZone: clock.zone });

export const today = () => dayOf(now());

export const inZone = () => `Times are in ${words(clock.zone)}.`;

/** @param {string} timestamp */
export function time(timestamp) {
  const isThisYear = dayOf(timestamp).slice(0, 4) === today().slice(0, 4);
  return new Date(timestamp).toLocaleString(undefined, {
    timeZone: clock.zone,
    year: isThisYear ? undefined : 'numeric',
    month: 'short',
    day: 'numeric',
    hour: '2-digit',
    minute: '2-digit',
  });
}

/** @param {string} date A day, such as 2026-03-25. @param {Intl.DateTimeFormatOptions} parts */
export function day(date, parts = { dateStyle: 'full' }) {
  return new Date(`${date}T00:00:00Z`).toLocaleDateString(undefined, { ...parts, timeZone: 'UTC' });
}

/** @param {string} date @param {number} days */
export function addDays(date, days) {
  return new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);
}

/** @param {?number} [seconds] */
export function duration(seconds) {
  if (seconds == null) return '';
  if (seconds < 0.9995) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? '' : 's'}`;

/** In the currency that the prices were written in. @param {?number} [amount] */
export const cost = (amount) =>
  `cost ${amount?.toLocaleString(undefined, { maximumSignificantDigits: 3 }) ?? 'unknown'}`;

/** Who asked for it, if that was an MCP client or a token with a scope. @param {Run} run */
export function caller({ caller }) {
  const client = caller?.via === 'mcp' && `MCP client ${visible(caller.client ?? 'with no name')}`;
  const parts = [client, caller?.token && `token ${caller.token}`].filter(Boolean);
  return parts.length > 0 ? `from ${parts.join(', ')}` : undefined;
}

/** @param {string} key */
export const words = (key) => key.replaceAll('_', ' ');

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);

/** @param {string} status */
export const isOpen = (status) => ['queued', 'running', 'awaiting_approval'].includes(status);

export const SUCCESSES = ['completed', 'skipped'];
export const FAILURES = ['failed', 'timed_out', 'interrupted'];

/** @param {unknown[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(' · ');

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** A hint, less its clauses about what to type in a terminal. @param {?string} [hint] */
export function advice(hint) {
  const isForTerminals = (/** @type {string} */ clause) => /`tools |(^|[\s`])--[a-z]|\?\w+=true/.test(clause);
  const clauses = hint?.split('; ') ?? [];
  return visible(clauses.filter((clause) => !isForTerminals(clause)).join('; '));
}

/** Text as it is, and anything else as JSON. @param {unknown} value */
export const plain = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/** @param {string} letter */
const spell = (letter) => `\\u{${letter.codePointAt(0)?.toString(16)}}`;

/** Spells out the characters that could hide or reorder what someone is reading. @param {string} text */
export function visible(text) {
  return text.replaceAll('\r\n', '\n').replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, spell);
}

/** What takes no room, or looks like a space and is none. Spaces at the end of a line cannot be seen either. */
const UNSEEN = /(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]|[ \t](?=\n)/gu;

/** For what is approved: spells out all that cannot be seen, in any language's text. @param {string} text */
export const spelledOut = (text) => text.replace(UNSEEN, spell);

/** A value that cannot be taken for another. A text has quotes wherever it could. @param {unknown} value */
export function exact(value) {
  if (typeof value !== 'string') return spelledOut(JSON.stringify(value));
  const isPlain = value === spelledOut(value) && !/^$|^[\s"]|\s$|\t|^(true|false|null)$/.test(value);
  return isPlain ? value : `"${spelledOut(value.replace(/["\\]/g, '\\$&').replaceAll('\t', '\\t'))}"`;
}

/** The two sides of a change, such that they differ even as 3 and "3" do. @param {unknown} before @param {unknown} after */
export function sides(before, after) {
  const looksAlike = before != null && after != null && exact(before) === exact(after);
  return [before, after].map((value) => {
    if (value == null) return 'not set';
    return looksAlike ? spelledOut(JSON.stringify(value)) : exact(value);
  });
}

/** Which item of a `for_each` a call is for. @param {Run} call */
export const itemOf = ({ item }) => item && dotted(`Item ${item.number} of ${item.total}`, visible(item.name));

/** Where its `runs_on` sent it. @param {Run} call */
export const placeOf = ({ ran_on }) => ran_on && `on ${visible(ran_on)}`;

/** @param {Json} input */
export function brief(input) {
  const start = (/** @type {unknown} */ value) => {
    const text = exact(typeof value === 'string' ? value.slice(0, 2 * BRIEF_LETTERS) : value);
    return text.length > BRIEF_LETTERS ? `${text.slice(0, BRIEF_LETTERS)}…` : text;
  };
  const pairs = Object.entries(input).map(([key, value]) => `${visible(key)}=${start(value)}`);
  return pairs.join(' ');
}
