// One tool in the graph: what starts it on the left, and everything that it can reach on the right.

/** @import { Edge } from '../types.js' */
import { h, svg } from '../dom.js';

const [LETTER, PADDING, HEIGHT, ROW, GAP] = [7.3, 12, 28, 40, 44];

/** @typedef {{name: string, isTrigger: boolean, column: number, x: number, y: number, width: number}} Box */

/** @param {Edge} edge */
const sourceKey = (edge) => (edge.type === 'INVOKES' ? `trigger ${edge.from}` : edge.from);

/** Each callee stands one column beyond its furthest caller. @param {string} name @param {Edge[]} edges */
function columnsFrom(name, edges) {
  const columns = new Map([[name, 1]]);
  /** @param {string[]} path */
  const descend = (path) => {
    for (const { type, from, to } of edges) {
      const isFurther = (columns.get(to) ?? 0) <= path.length;
      if (type !== 'CAN_CALL' || from !== path.at(-1) || path.includes(to) || !isFurther) continue;
      columns.set(to, path.length + 1);
      descend([...path, to]);
    }
  };
  descend([name]);
  for (const edge of edges.filter((edge) => edge.to === name && !columns.has(sourceKey(edge)))) {
    columns.set(sourceKey(edge), 0);
  }
  return columns;
}

/** @param {Map<string, number>} columns */
function layOut(columns) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  const numbers = [...new Set(columns.values())].sort((a, b) => a - b);
  const stacks = numbers.map((number) => [...columns.keys()].filter((key) => columns.get(key) === number));
  const height = Math.max(...stacks.map((keys) => keys.length)) * ROW;
  let x = 1;
  for (const [column, keys] of stacks.entries()) {
    const names = keys.map((key) => key.replace('trigger ', ''));
    const width = Math.max(...names.map((name) => name.length)) * LETTER + 2 * PADDING;
    for (const [row, key] of keys.entries()) {
      const y = (height - keys.length * ROW) / 2 + (row + 0.5) * ROW;
      boxes.set(key, { name: names[row], isTrigger: key !== names[row], column, x, y, width });
    }
    x += width + GAP;
  }
  return { boxes, width: x - GAP + 1, height };
}

/** @param {Box} from @param {Box} to */
function arrow(from, to) {
  const [start, end] = [from.x + from.width, to.x - 1];
  const middle = end - GAP / 2;
  const curve = `M${start} ${from.y}C${start + GAP / 2} ${from.y} ${middle} ${to.y} ${end} ${to.y}`;
  return svg('path', { d: `${curve}m-5 -4l5 4l-5 4`, class: from.isTrigger && 'trigger' });
}

/** Null for a tool that stands alone. @param {string} name @param {Edge[]} edges */
export function callGraph(name, edges) {
  const { boxes, width, height } = layOut(columnsFrom(name, edges));
  if (boxes.size === 1) return null;
  const own = boxes.get(name)?.column ?? 0;
  const arrows = edges.map((edge) => {
    const [from, to] = [boxes.get(sourceKey(edge)), boxes.get(edge.to)];
    return from && to && from.column < to.column && (from.column >= own || to.column === own) && arrow(from, to);
  });
  const nodes = [...boxes].map(([key, box]) =>
    svg(
      'a',
      { href: box.isTrigger ? '#/triggers' : `#/tools/${key}`, class: box.isTrigger ? 'trigger' : key === name && 'own' },
      svg('rect', { x: box.x, y: box.y - HEIGHT / 2, width: box.width, height: HEIGHT, rx: box.isTrigger ? HEIGHT / 2 : 6 }),
      svg('text', { x: box.x + box.width / 2, y: box.y + 4 }, box.name),
    ),
  );
  return h('div', { class: 'graph padded' }, svg('svg', { width, height, 'aria-label': 'Call graph' }, arrows, nodes));
}
