/** @import { Fault, Json, Problem } from './types.js' */

const TOKEN_KEY = 'tools-token';

export class ApiError extends Error {
  /**
   * @param {number} status Zero when no answer came.
   * @param {{error?: {message: string, hint?: string, fields?: Fault[]}, problems?: Problem[]}} body
   */
  constructor(status, body) {
    super(body.error?.message ?? `The server answered ${status}.`);
    this.status = status;
    this.hint = body.error?.hint;
    this.fields = body.error?.fields ?? [];
    this.problems = body.problems ?? [];
  }
}

/** Whether the fault is the server's or the connection's, and so may pass. @param {unknown} error */
export const mayPass = (error) => error instanceof ApiError && (error.status === 0 || error.status >= 500);

/** @param {unknown} error */
export const isNotFound = (error) => error instanceof ApiError && error.status === 404;

/**
 * Sends `change` when a token is given or forgotten, and `refused` when the server turns the present one down.
 * Sends `stale-link` when the token of a link was not taken.
 */
export const access = new EventTarget();

export const token = () => localStorage.getItem(TOKEN_KEY) ?? '';

/** @param {string} given */
export function keepToken(given) {
  localStorage.setItem(TOKEN_KEY, given);
  access.dispatchEvent(new Event('change'));
}

export function signOut() {
  localStorage.removeItem(TOKEN_KEY);
  access.dispatchEvent(new Event('change'));
}

// All tabs share the token.
addEventListener('storage', () => access.dispatchEvent(new Event('change')));

/** For what was typed, which the next person must not find. @param {() => void} forget */
export function onSignOut(forget) {
  access.addEventListener('change', () => token() || forget());
}

/** @param {string} secret */
function authorization(secret) {
  // No header can hold a sign such as the … of a shortened copy. Sent as nothing, that is refused like any other.
  return { Authorization: `Bearer ${/^[ -~]*$/.test(secret) ? secret : ''}` };
}

/** The token arrives after `#`, which browsers send to no server, and leaves the address at once. */
export async function takeTokenFromAddress() {
  if (!location.hash.startsWith('#token=')) return;
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  history.replaceState(null, '', `${location.pathname}#/`);
  if (!given) return;
  if (token() && token() !== given) {
    const answer = await fetch('api/workspace', { headers: authorization(given) }).catch(() => null);
    if (!answer || [401, 403].includes(answer.status)) return void access.dispatchEvent(new Event('stale-link'));
  }
  keepToken(given);
}

/** A query string of the options that have a value. @param {Json} options */
export function query(options) {
  const text = new URLSearchParams(Object.entries(options).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, { error: { message: 'The server cannot be reached.' } });
}

/** @param {string} path @param {RequestInit} init */
export async function request(path, init = {}) {
  const sent = token();
  const headers = { ...init.headers, ...authorization(sent) };
  const response = await fetch(`api${path}`, { ...init, headers }).catch(unreachable);
  // A token that may not read is of no use to the page.
  const isRefused = response.status === 401 || (response.status === 403 && path === '/workspace');
  if (isRefused && sent === token()) access.dispatchEvent(new Event('refused'));
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return response;
}

/**
 * An integer too large for a JavaScript number is kept as its digits rather than shown rounded.
 * @param {string} _key @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/** @param {string} path @param {RequestInit} [init] @returns {Promise<any>} */
export async function call(path, init) {
  return JSON.parse(await (await request(path, init)).text().catch(unreachable), keepDigits);
}

/** @param {string} path @param {string} [json] */
export function post(path, json) {
  return call(path, { method: 'POST', body: json, headers: { 'Content-Type': 'application/json' } });
}

/** Each page of a list that goes on in its `Link` header. @param {string} path @returns {AsyncGenerator<any[]>} */
export async function* pages(path) {
  for (let /** @type {string | undefined} */ next = path; next; ) {
    const response = await request(next);
    yield await response.json().catch(unreachable);
    next = /<\/api(.*?)>; rel="next"/.exec(response.headers.get('Link') ?? '')?.[1];
  }
}
