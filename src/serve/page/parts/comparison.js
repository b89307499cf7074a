// Two versions of a text, line by line.

import { visible } from '../format.js';
import { html } from '../ui.js';
import { diffArrays } from '../vendor/diff/array.js';

/** @param {string} theirs As it is on disk. @param {string} mine */
export function comparison(theirs, mine) {
  const lines = (/** @type {string} */ text) => text.replace(/\r?\n$/, '').split(/\r?\n/);
  const stretches = diffArrays(lines(theirs), lines(mine)).map(({ added, removed, value }) => {
    const Tag = added ? 'ins' : removed ? 'del' : 'span';
    return value.map((line) => html`<${Tag}>${visible(line)}<//>`);
  });
  return html`
    <p class="legend"><del>Only in the file</del><ins>Only in yours</ins></p>
    <div class="comparison mono" tabindex="0">${stretches}</div>
  `;
}

/** @param {string[]} lines Those of a unified difference, from its first `@@`. @param {(text: string) => string} write */
export function unifiedDiff(lines, write = visible) {
  const line = (/** @type {string} */ text) => {
    if (text.startsWith('@@')) return html`<span class="muted">…</span>`;
    const Tag = text.startsWith('+') ? 'ins' : text.startsWith('-') ? 'del' : 'span';
    return html`<${Tag}>${write(text.slice(1))}<//>`;
  };
  return html`<div class="comparison mono" tabindex="0">${lines.slice(1).map(line)}</div>`;
}
