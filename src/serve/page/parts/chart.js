// How long runs took: a chart over time, and a small row of bars. Each point and bar leads to its run.

/** @import { RunTime } from '../types.js' */
import { count, dotted, duration, FAILURES, time, words } from '../format.js';
import { html, useState } from '../ui.js';

/** Heights whose halves are round too, in seconds. */
const CEILINGS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4, 10, 20, 40, 60, 120, 240, 360, 600, 1200, 2400, 3600];
/** More points are drawn smaller. */
const FEW_POINTS = 120;

/** @param {RunTime} run */
const hasFailed = ({ status }) => FAILURES.includes(status);

/** A check-in that reported only its end has no time. @param {RunTime} run */
const countsForTrend = (run) => run.status === 'completed' && run.duration_seconds !== null;

/** @param {RunTime} run */
const describe = (run) => dotted(time(run.queued_at), words(run.status), duration(run.duration_seconds));

/** For the scale, without a last part that is zero. @param {number} seconds */
const round = (seconds) => duration(seconds).replace(/ 0 \w+$|\.0/, '');

/** @param {RunTime[]} runs */
const longest = (runs) => Math.max(0, ...runs.map((run) => run.duration_seconds ?? 0));

/** @param {RunTime[]} runs */
function summary(runs) {
  const completed = runs.filter(countsForTrend).map((run) => run.duration_seconds ?? 0);
  completed.sort((one, other) => one - other);
  const middle = (completed.length - 1) / 2;
  const median = (completed[Math.floor(middle)] + completed[Math.ceil(middle)]) / 2;
  const failures = runs.filter(hasFailed).length;
  return dotted(
    count(runs.length, 'run'),
    failures && count(failures, 'failure'),
    completed.length && `median ${duration(median)}`,
  );
}

/** The points are one stop for Tab. @param {KeyboardEvent & {target: HTMLElement}} event */
function moveFocus(event) {
  const { target } = event;
  /** @type {Record<string, Element | null | undefined>} */
  const moves = {
    ArrowLeft: target.previousElementSibling,
    ArrowRight: target.nextElementSibling,
    Home: target.parentElement?.firstElementChild,
    End: target.parentElement?.lastElementChild,
  };
  const next = moves[event.key];
  if (event.altKey || event.metaKey || !(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

/** @param {{runs: RunTime[]}} props At least one, oldest first. */
export function Chart({ runs }) {
  const [pointedAt, pointAt] = useState('');
  const pointed = runs.find((run) => run.run_id === pointedAt);
  const stop = pointed ?? runs.at(-1);
  const times = runs.map((run) => Date.parse(run.queued_at));
  const start = Math.min(...times);
  const end = Math.max(...times);
  const most = longest(runs);
  const ceiling = CEILINGS.find((seconds) => seconds >= most) ?? Math.ceil(most / 7200) * 7200;
  const points = runs.map((run, index) => ({
    run,
    x: end > start ? (100 * (times[index] - start)) / (end - start) : 50,
    y: 100 - (100 * (run.duration_seconds ?? 0)) / ceiling,
  }));
  const line = points.filter(({ run }) => countsForTrend(run)).map(({ x, y }) => `${x},${y}`);
  const point = (/** @type {(typeof points)[0]} */ { run, x, y }) =>
    html`<a key=${run.run_id} href="#/runs/${run.run_id}" class=${hasFailed(run) ? 'failure' : null}
      data-status=${run.status} style=${{ left: `${x}%`, top: `${y}%` }} aria-label=${describe(run)}
      tabindex=${run === stop ? 0 : -1} onFocus=${() => pointAt(run.run_id)} onPointerEnter=${() => pointAt(run.run_id)} />`;
  const moment = (/** @type {number} */ at) => html`<span>${time(new Date(at).toISOString())}</span>`;
  return html`<figure class="chart padded ${runs.length > FEW_POINTS ? 'dense' : ''}">
    <div class="scale muted"><span>${round(ceiling)}</span><span>${round(ceiling / 2)}</span><span>0</span></div>
    <div class="plot">
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
        <path d="M0 0h100M0 50h100M0 100h100" /><polyline points=${line.join(' ')} />
      </svg>
      <div role="group" aria-label="Runs; the arrow keys move" onKeyDown=${moveFocus}>${points.map(point)}</div>
    </div>
    <div class="span muted">${moment(start)}${end > start && moment(end)}</div>
    <figcaption><p>${summary(runs)}</p><p class="muted">${pointed ? describe(pointed) : 'A point leads to its run. ✕ is a failure.'}</p></figcaption>
  </figure>`;
}

/** @param {RunTime[]} runs Oldest first. */
export function sparkline(runs) {
  const most = longest(runs) || 1;
  const bar = (/** @type {RunTime} */ run) =>
    html`<a key=${run.run_id} href="#/runs/${run.run_id}" class=${hasFailed(run) ? 'failure' : null}
      data-status=${run.status} title=${describe(run)} tabindex="-1">
      <i style=${{ height: `${(100 * (run.duration_seconds ?? 0)) / most}%` }} />
    </a>`;
  return html`<div class="sparkline" role="group" aria-label=${summary(runs)}>${runs.map(bar)}</div>`;
}
