// Follows the server's stream of changes. EventSource cannot send the token, so this reads it with fetch.

/** @import { Change } from './types.js' */
import { request } from './api.js';

const RETRY_MS = 1000;
/** The server sends something every five seconds. */
const SILENCE_MS = 12_000;

/** @type {Set<(change: Change) => void>} */
const listeners = new Set();

/** Gives the way to stop listening. @param {(change: Change) => void} listener */
export function listen(listener) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** @param {Change} change */
function announce(change) {
  for (const listener of listeners) listener(change);
}

/** For a change that the stream does not tell of. */
export const reloadAll = () => announce({ type: 'gap' });

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/**
 * Each connection opens with `ready`, upon which the views load afresh: so none needs to resume.
 * @param {(isLive: boolean) => void} tell @param {AbortSignal} until
 */
export async function follow(tell, until) {
  let shown = new AbortController();
  // A browser allows six connections to a server, which hidden tabs must not use up.
  document.addEventListener('visibilitychange', () => document.hidden && shown.abort(), { signal: until });
  while (!until.aborted) {
    while (document.hidden) {
      await new Promise((wake) => document.addEventListener('visibilitychange', wake, { once: true }));
    }
    shown = new AbortController();
    const signal = AbortSignal.any([shown.signal, until]);
    const silence = new AbortController();
    let timer = 0;
    const expectMore = () => {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
    };
    const heard = () => {
      expectMore();
      tell(true);
    };
    expectMore();
    await read(AbortSignal.any([signal, silence.signal]), heard).catch(() => {});
    clearTimeout(timer);
    if (signal.aborted) continue;
    tell(false);
    await sleep(RETRY_MS);
  }
}

/** @param {AbortSignal} signal @param {() => void} heard */
async function read(signal, heard) {
  const reader = (await request('/stream', { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    heard();
    const lines = (unfinished + piece.value).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines.filter((line) => line.startsWith('data:'))) {
      announce(JSON.parse(line.slice('data:'.length)));
      // Lets each status reach the document by itself, though several came in one piece.
      await Promise.resolve();
    }
  }
}
