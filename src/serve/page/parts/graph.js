// One tool in the graph: what starts it on the left, and everything that it can reach on the right.
// It is drawn as a tree, so no lines cross: a tool with two callers stands twice, and is unfolded once.

/** @import { Edge } from '../types.js' */
import { html } from '../ui.js';

const LETTER = 7.3;
const PADDING = 12;
const HEIGHT = 26;
const ROW = 33;
const GAP = 40;
/** On a narrow screen it shrinks this far, and then scrolls. */
const SMALLEST_SCALE = 0.75;

/** @typedef {{name: string, label: string, kind: string, column: number, row: number}} Box */

/** @param {string} name @param {Edge[]} edges */
function arrange(name, edges) {
  /** @type {[Box, Box][]} */
  const arrows = [];
  const unfolded = new Set();
  const sources = edges.filter((edge) => edge.to === name);
  let rows = 0;
  /** Leaves take the next row, and a caller the middle of its callees'. @param {string} name @param {number} column @returns {Box} */
  const place = (name, column) => {
    const callees = edges.filter((edge) => edge.type === 'CAN_CALL' && edge.from === name);
    const isFolded = unfolded.has(name) && callees.length > 0;
    unfolded.add(name);
    const below = isFolded ? [] : callees.map((edge) => place(edge.to, column + 1));
    const row = below.length > 0 ? (below[0].row + below[below.length - 1].row) / 2 : rows++;
    const box = { name, label: isFolded ? `${name} …` : name, kind: '', column, row };
    for (const callee of below) arrows.push([box, callee]);
    return box;
  };
  const own = Object.assign(place(name, sources.length > 0 ? 1 : 0), { kind: 'own' });
  for (const [index, { from, type }] of sources.entries()) {
    const row = own.row + index - (sources.length - 1) / 2;
    arrows.push([{ name: from, label: from, kind: type === 'INVOKES' ? 'trigger' : '', column: 0, row }, own]);
  }
  return arrows;
}

/** Null for a tool that stands alone. @param {string} name @param {Edge[]} edges */
export function callGraph(name, edges) {
  const arrows = arrange(name, edges);
  const boxes = [...new Set(arrows.flat())];
  if (boxes.length === 0) return null;
  /** @type {number[]} */
  const widths = [];
  for (const { column, label } of boxes)
    widths[column] = Math.max(widths[column] ?? 0, label.length * LETTER + 2 * PADDING);
  const rows = boxes.map((box) => box.row);
  const top = Math.min(...rows);
  const bottom = Math.max(...rows);
  const left = (/** @type {number} */ column) => widths.slice(0, column).reduce((x, width) => x + width + GAP, 1);
  const middle = (/** @type {Box} */ box) => (box.row - top + 0.5) * ROW;

  const lines = arrows.map(([from, to]) => {
    const end = left(to.column) - 1;
    const y1 = middle(from);
    const y2 = middle(to);
    const curve = `M${end - GAP + 1} ${y1}C${end - GAP / 2} ${y1} ${end - GAP * 0.75} ${y2} ${end - 5} ${y2}h5`;
    return html`<path class=${from.kind} d="${curve}m-4 -3l4 3l-4 3" />`;
  });
  const nodes = boxes.map((box) => {
    const x = left(box.column);
    const y = middle(box);
    const width = widths[box.column];
    const isTrigger = box.kind === 'trigger';
    return html`<a class=${box.kind} href=${isTrigger ? '#/triggers' : `#/tools/${box.name}`}>
      <rect x=${x} y=${y - HEIGHT / 2} width=${width} height=${HEIGHT} rx=${isTrigger ? HEIGHT / 2 : 6} />
      <text x=${x + width / 2} y=${y + 4}>${box.label}</text>
    </a>`;
  });
  const width = left(widths.length) - GAP + 1;
  const viewBox = `0 0 ${width} ${(bottom - top + 1) * ROW}`;
  const style = { width: `clamp(${width * SMALLEST_SCALE}px, 100%, ${width}px)` };
  return html`<div class="graph padded">
    <svg viewBox=${viewBox} style=${style} aria-label="Call graph">${lines}${nodes}</svg>
  </div>`;
}
