// Any JSON value, laid out for reading: text as text, rows as a table, fields as a list.

/** @import { Json } from '../types.js' */
/** @import { Content } from '../ui.js' */
import { count, plain, visible } from '../format.js';
import { html } from '../ui.js';
import { empty } from './basics.js';

const MOST_ROWS = 200;

/** @param {unknown} value @returns {value is Json} */
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/** @param {unknown} value @returns {value is Json} */
export const hasFields = (value) => isObject(value) && Object.keys(value).length > 0;

/** @param {unknown} value @returns {value is Json[]} */
const isRows = (value) => Array.isArray(value) && value.length > 0 && value.every(isObject);

/** @param {unknown} value */
export function showValue(value) {
  if (isRows(value)) return table(value);
  if (hasFields(value)) return fields(value);
  return html`<pre>${visible(typeof value === 'string' ? value : JSON.stringify(value, null, 2))}</pre>`;
}

/** @param {Json} object @param {(value: unknown) => string} write @returns {Content} */
export function fields(object, write = (value) => visible(plain(value))) {
  /** @param {unknown} value */
  const inner = (value) => {
    if (hasFields(value)) return fields(value, write);
    return isRows(value) && value.every(hasFields) ? value.map((row) => fields(row, write)) : write(value);
  };
  const entries = Object.entries(object).map(([key, value]) => html`<dt>${write(key)}</dt><dd>${inner(value)}</dd>`);
  return html`<dl class="fields">${entries}</dl>`;
}

/** @param {Json[]} rows */
function table(rows) {
  const shown = rows.slice(0, MOST_ROWS);
  const columns = [...new Set(shown.flatMap(Object.keys))];
  /** @param {Json} row @param {string} column */
  const cell = (row, column) => {
    const text = row[column] == null ? '' : visible(plain(row[column]));
    return html`<td class=${text.length > 32 ? 'long' : 'short'} data-column=${visible(column)}>${text || null}</td>`;
  };
  return html`<div class="data" tabindex="0">
    <table>
      <thead><tr>${columns.map((column) => html`<th>${visible(column)}</th>`)}</tr></thead>
      <tbody>${shown.map((row) => html`<tr>${columns.map((column) => cell(row, column))}</tr>`)}</tbody>
    </table>
    ${rows.length > shown.length && empty(`and ${count(rows.length - shown.length, 'more row')}`)}
  </div>`;
}
