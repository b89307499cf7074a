// A program's output as a terminal would show it: in its colours, and with the last state of a progress bar.

import { visible } from '../format.js';

/** @typedef {{color?: string, background?: string, fontWeight?: string, fontStyle?: string, textDecoration?: string}} Pen */
/** @typedef {{text: string, pen: Pen}} Stretch */

/** The eight colours, as the page's own that can be read on either ground. */
const COLOURS = ['muted', 'bad', 'good', 'warn', 'accent', 'cause', 'cyan', 'text'].map((name) => `var(--${name})`);

/** @type {Record<number, Pen | undefined>} */
const STYLES = {
  1: { fontWeight: 'bold' },
  3: { fontStyle: 'italic' },
  4: { textDecoration: 'underline' },
  22: { fontWeight: undefined },
  23: { fontStyle: undefined },
  24: { textDecoration: undefined },
  39: { color: undefined },
  49: { background: undefined },
};

/** A control sequence, a title or a link, any other escape, or a return to the line's start. */
const CONTROL = /(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|\r)/;

/** Takes a colour of the 256, or one in red, green and blue, from the front of the codes. @param {number[]} codes */
function takeColour(codes) {
  const readable = (/** @type {number[]} */ rgb) => `color-mix(in srgb, rgb(${rgb}) 65%, var(--text))`;
  if (codes.shift() === 2) return readable(codes.splice(0, 3));
  const index = codes.shift() ?? 0;
  if (index < 16) return COLOURS[index % 8];
  if (index >= 232) return 'var(--muted)';
  return readable([36, 6, 1].map((step) => (Math.floor((index - 16) / step) % 6) * 51));
}

/** @param {Pen} old @param {number[]} codes Those of "select graphic rendition". */
function restyled(old, codes) {
  let pen = { ...old };
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const tens = Math.floor(code / 10);
    const digit = code % 10;
    const colour = () => (digit === 8 ? takeColour(codes) : COLOURS[digit]);
    if (code === 0) pen = {};
    else if (STYLES[code]) Object.assign(pen, STYLES[code]);
    else if (tens === 3 || tens === 9) pen.color = colour();
    else if (tens === 4 || tens === 10) pen.background = `color-mix(in srgb, ${colour()} 20%, transparent)`;
  }
  return pen;
}

/** One line in stretches, and the pen that it leaves for the next. @param {string} line @param {Pen} pen */
export function paint(line, pen) {
  /** @type {Stretch[]} */
  let stretches = [];
  let hasReturned = false;
  for (const [index, part] of line.replace(/\n$/, '').split(CONTROL).entries()) {
    if (part === '\r') hasReturned = true;
    else if (/^\x1b\[[\d;]*m$/.test(part)) pen = restyled(pen, part.slice(2, -1).split(';').map(Number));
    else if (index % 2 === 0 && part) {
      if (hasReturned) stretches = [];
      hasReturned = false;
      stretches.push({ text: visible(part), pen });
    }
  }
  return { stretches, pen };
}
