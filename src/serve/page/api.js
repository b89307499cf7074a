/** @import { Json, Problem } from './types.js' */

const TOKEN_KEY = 'tools-token';

export class ApiError extends Error {
  /** @param {number} status @param {{error?: {message: string, hint?: string}, problems?: Problem[]}} body */
  constructor(status, body) {
    super(body.error?.message ?? `The server answered ${status}.`);
    this.status = status;
    this.hint = body.error?.hint;
    this.problems = body.problems ?? [];
  }
}

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem(TOKEN_KEY, token);
}

/** The token arrives after `#`, which browsers send to no server, and leaves the address at once. */
export function takeTokenFromAddress() {
  const token = location.hash.startsWith('#token=') && new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return false;
  history.replaceState(null, '', `${location.pathname}#/tools`);
  keepToken(token);
  return true;
}

/** A query string of the options that have a value. @param {Json} options */
export function query(options) {
  const text = new URLSearchParams(Object.entries(options).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/** @param {string} path @param {RequestInit} init */
export async function request(path, init = {}) {
  const headers = { ...init.headers, Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY) ?? ''}` };
  const response = await fetch(`api${path}`, { ...init, headers }).catch(() => {
    throw new ApiError(0, { error: { message: 'The server cannot be reached.' } });
  });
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
  return JSON.parse(await (await request(path, init)).text(), keepDigits);
}

/** @param {string} path @param {string} [json] */
export function post(path, json) {
  return call(path, { method: 'POST', body: json, headers: { 'Content-Type': 'application/json' } });
}
