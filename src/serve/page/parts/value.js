// Any JSON value, laid out for reading: text as text, rows as a table, fields as a list.

/** @import { Json } from '../types.js' */
import { h } from '../dom.js';
import { count, plain, visible } from '../format.js';

const MOST_ROWS = 200;

/** @param {unknown} value @returns {value is Json} */
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** @param {unknown} value @returns {HTMLElement} */
export function showValue(value) {
  if (Array.isArray(value) && value.length > 0 && value.every(isObject)) return table(value);
  if (isObject(value) && Object.keys(value).length > 0) return fields(value);
  return h('pre', {}, visible(typeof value === 'string' ? value : JSON.stringify(value, null, 2)));
}

/** @param {Json} object @returns {HTMLElement} */
export function fields(object) {
  /** @param {unknown} value @returns {HTMLElement | HTMLElement[] | string} */
  const inner = (value) => {
    if (isObject(value) && Object.keys(value).length > 0) return fields(value);
    return Array.isArray(value) && value.length > 0 && value.every(isObject)
      ? value.map(fields)
      : visible(plain(value));
  };
  const entries = Object.entries(object).map(([key, value]) => [h('dt', {}, visible(key)), h('dd', {}, inner(value))]);
  return h('dl', { class: 'fields' }, entries);
}

/** @param {Json[]} rows */
function table(rows) {
  const shown = rows.slice(0, MOST_ROWS);
  const columns = [...new Set(shown.flatMap(Object.keys))];
  /** @param {Json} row @param {string} column */
  const cell = (row, column) => {
    const text = row[column] == null ? '' : visible(plain(row[column]));
    return h('td', { class: text.length > 32 ? 'long' : 'short', 'data-column': visible(column) }, text);
  };
  return h(
    'div',
    { class: 'data', tabindex: 0 },
    h(
      'table',
      {},
      h(
        'thead',
        {},
        h(
          'tr',
          {},
          columns.map((column) => h('th', {}, visible(column))),
        ),
      ),
      h(
        'tbody',
        {},
        shown.map((row) =>
          h(
            'tr',
            {},
            columns.map((column) => cell(row, column)),
          ),
        ),
      ),
    ),
    rows.length > shown.length && h('p', { class: 'empty' }, `and ${count(rows.length - shown.length, 'more row')}`),
  );
}
