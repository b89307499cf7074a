// The address after `#` says what is shown. Each entry of the browser's history keeps its place on the page.

import { takeTokenFromAddress } from './api.js';
import { useLayoutEffect, useState } from './ui.js';

/** How long a place is waited for, while the page fills. */
const FILLING_MS = 5000;

/** @type {Map<number, number>} */
const places = new Map();

function read() {
  takeTokenFromAddress();
  if (!history.state) history.replaceState({ entry: Math.random() }, '');
  const [path, options] = location.hash.replace(/^#\/?/, '').split('?');
  /** @type {Record<string, string | undefined>} */
  const given = Object.fromEntries(new URLSearchParams(options));
  return { path, options: given, entry: /** @type {number} */ (history.state.entry) };
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

/** Goes on without scrolling, as a filter should. @param {string} address */
export function refine(address) {
  const entry = Math.random();
  places.set(entry, scrollY);
  history.pushState({ entry }, '', address);
  dispatchEvent(new Event('hashchange'));
}

/** Scrolls there as the page grows, until the reader takes over. Gives the way to stop. @param {number} top */
function returnTo(top) {
  const growth = new ResizeObserver(() => scrollTo(0, top));
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, AbortSignal.timeout(FILLING_MS)]);
  signal.addEventListener('abort', () => growth.disconnect());
  for (const type of ['wheel', 'pointerdown', 'keydown']) addEventListener(type, () => done.abort(), { signal });
  scrollTo(0, top);
  if (top > 0) growth.observe(document.body);
  return () => done.abort();
}

export function useAddress() {
  const [address, setAddress] = useState(read);
  useLayoutEffect(() => {
    history.scrollRestoration = 'manual';
    const leave = () => {
      places.set(address.entry, scrollY);
      setAddress(read());
    };
    addEventListener('hashchange', leave);
    const stopReturning = returnTo(places.get(address.entry) ?? 0);
    return () => {
      removeEventListener('hashchange', leave);
      stopReturning();
    };
  }, [address]);
  return address;
}
