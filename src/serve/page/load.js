// Data from the server, kept fresh for as long as a component shows it.

/** @import { Change } from './types.js' */
import { call, mayPass } from './api.js';
import { listen, sleep } from './live.js';
import { useLayoutEffect, useRef, useState } from './ui.js';

/** However fast changes come, nothing loads more often than this, nor for more than half of the time. */
const PAUSE_MS = 250;
const RETRY_MS = 2000;

/**
 * @template T
 * @typedef {{data?: T, error?: unknown}} Loaded After an error, `data` is the last that came.
 */

/**
 * @typedef {object} Freshness
 * @property {(change: Change) => boolean} [matters] Which changes make it load again. All do by default.
 * @property {number} [everyMs] For what changes without the stream telling.
 */

/** @param {Change} change */
export const definitionsOnly = (change) => change.type !== 'tool_call';

/**
 * @template T
 * @param {string | false | null | undefined} key Names what is loaded. With none, nothing is.
 * @param {(key: string) => Promise<T>} load
 * @param {Freshness} freshness
 * @returns {Loaded<T>}
 */
export function useLoad(key, load, { matters = () => true, everyMs = 0 } = {}) {
  const [state, setState] = useState(/** @type {Loaded<T> & {key?: string}} */ ({}));
  const latest = useRef({ load, matters });
  latest.current = { load, matters };
  useLayoutEffect(() => {
    if (!key) return;
    let isWanted = true;
    let isBusy = false;
    let isStale = false;
    let timer = 0;
    const refresh = async () => {
      isStale = true;
      if (isBusy) return;
      isBusy = true;
      while (isStale && isWanted) {
        isStale = false;
        clearTimeout(timer);
        const start = performance.now();
        /** @type {Loaded<T>} */
        const outcome = await latest.current.load(key).then(
          (data) => ({ data }),
          (error) => ({ error }),
        );
        if (!isWanted) return;
        setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...outcome }));
        if (mayPass(outcome.error)) timer = setTimeout(refresh, RETRY_MS);
        else if (everyMs) timer = setTimeout(refresh, everyMs);
        await sleep(Math.max(PAUSE_MS, performance.now() - start));
      }
      isBusy = false;
    };
    const stopListening = listen((change) => latest.current.matters(change) && refresh());
    refresh();
    return () => {
      isWanted = false;
      stopListening();
    };
  }, [key, everyMs]);
  return state.key === key ? state : {};
}

/**
 * @param {string | false | null | undefined} path @param {Freshness} [freshness]
 * @returns {Loaded<any>}
 */
export const useApi = (path, freshness) => useLoad(path, call, freshness);

/** Calls it each time that the server answers again. @param {() => void} act */
export function useReconnection(act) {
  const latest = useRef(act);
  latest.current = act;
  useLayoutEffect(() => listen((change) => change.type === 'ready' && latest.current()), []);
}
