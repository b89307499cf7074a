// Follows the server's stream of changes. EventSource cannot send the token, so this reads it with fetch.

/** @import { Change } from './types.js' */
import { request } from './api.js';

const RETRY_MS = 1500;

/** @type {Set<(change: Change) => void>} */
const listeners = new Set();

/** @param {(change: Change) => void} listener @param {AbortSignal} until */
export function listen(listener, until) {
  if (until.aborted) return;
  listeners.add(listener);
  until.addEventListener('abort', () => listeners.delete(listener));
}

/**
 * Each connection opens with `ready`, upon which the views load afresh: so none needs to resume.
 * @param {(isLive: boolean) => void} tell
 */
export async function follow(tell) {
  let connection = new AbortController();
  // A browser allows six connections to a server, which hidden tabs must not use up.
  document.addEventListener('visibilitychange', () => document.hidden && connection.abort());
  for (;;) {
    while (document.hidden) {
      await new Promise((wake) => document.addEventListener('visibilitychange', wake, { once: true }));
    }
    connection = new AbortController();
    await read(connection.signal, () => tell(true)).catch(() => {});
    if (connection.signal.aborted) continue;
    tell(false);
    await new Promise((wake) => setTimeout(wake, RETRY_MS));
  }
}

/** @param {AbortSignal} signal @param {() => void} opened */
async function read(signal, opened) {
  const reader = (await request('/stream', { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  opened();
  let unfinished = '';
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const lines = (unfinished + piece.value).split('\n');
    unfinished = lines.pop() ?? '';
    for (const line of lines.filter((line) => line.startsWith('data:'))) {
      const change = JSON.parse(line.slice('data:'.length));
      for (const listener of listeners) listener(change);
      // Lets each status reach the document by itself, though several came in one piece.
      await Promise.resolve();
    }
  }
}
