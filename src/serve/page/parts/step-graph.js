// A run's steps from left to right, each after those that it waits for, with the ones that are still to come.

/** @import { Run, Step } from '../types.js' */
import { dotted, FAILURES, isOpen, placeOf, SUCCESSES, words } from '../format.js';
import { html, useLayoutEffect, useRef } from '../ui.js';

const WIDTH = 164;
const HEIGHT = 58;
const ROW = 68;
const GAP = 28;

/** @typedef {{step?: Step, column: number, row: number, after: Place[]}} Place With no step, it is room for a line. */

/** Lists run one after another, so the first steps of each wait for the last of the one before. @param {Step[]} steps */
function waits(steps) {
  /** @type {Map<Step, Step[]>} */
  const needs = new Map();
  /** @type {Step[]} */
  let ends = [];
  for (const list of Map.groupBy(steps, (step) => step.list).values()) {
    for (const step of list)
      needs.set(step, step.needs.length > 0 ? list.filter(({ id }) => step.needs.includes(id)) : ends);
    ends = list.filter(({ id }) => !list.some((other) => other.needs.includes(id)));
  }
  return needs;
}

/** @param {Step[]} steps */
function arrange(steps) {
  const needs = waits(steps);
  /** @type {Map<Step, Place[]>} A step's own place, and then that of its line in each column that the line crosses. */
  const trails = new Map();
  /** @param {Step} step @returns {Place[]} */
  const trailOf = (step) => {
    const known = trails.get(step);
    if (known) return known;
    const earlier = needs.get(step)?.map(trailOf) ?? [];
    const column = Math.max(0, ...earlier.map(([start]) => start.column + 1));
    const reach = (/** @type {Place[]} */ trail) => {
      const length = column - trail[0].column;
      while (trail.length < length)
        trail.push({ column: trail[0].column + trail.length, row: 0, after: trail.slice(-1) });
      return trail[length - 1];
    };
    const trail = [{ step, column, row: 0, after: earlier.map(reach) }];
    trails.set(step, trail);
    return trail;
  };
  const places = steps.flatMap(trailOf);
  const columns = [...Map.groupBy(places, ({ column }) => column)].sort(([one], [other]) => one - other);
  const rows = Math.max(...columns.map(([, { length }]) => length));
  const pull = (/** @type {Place} */ { after }) => after.reduce((sum, { row }) => sum + row / after.length, 0);
  for (const [, column] of columns) {
    column.sort((one, other) => pull(one) - pull(other));
    for (const [index, place] of column.entries()) place.row = index + (rows - column.length) / 2;
  }
  return { places, width: columns.length * (WIDTH + GAP) - GAP, height: (rows - 1) * ROW + HEIGHT };
}

/** @param {Place} place */
const corner = ({ column, row }) => [column * (WIDTH + GAP), row * ROW];

/** @param {Place} from @param {Place} to */
function line(from, to) {
  const [, y1] = corner(from);
  const [x, y2] = corner(to);
  const start = y1 + HEIGHT / 2;
  const end = y2 + HEIGHT / 2;
  const curve = `M${x - GAP} ${start}C${x - GAP / 2} ${start} ${x - GAP * 0.75} ${end} ${x - 5} ${end}`;
  return html`<path d="${curve}${to.step ? 'h4m-4 -3l4 3l-4 3' : `h${WIDTH + 5}`}" />`;
}

/** A run that ends with no chance to clean up leaves that to a run of its own. @param {Run} run @param {string} list */
function whyNoCall({ status, started_at }, list) {
  if (isOpen(status)) return 'not started';
  const isLeft = list === 'finally' && started_at && ['denied', 'cancelled', 'interrupted'].includes(status);
  return isLeft ? 'own run' : 'did not run';
}

/** A step's status, and that in words. @param {Run} run @param {Step} step @param {Run[]} calls */
function progress(run, { list, status }, calls) {
  if (!status) return { state: whyNoCall(run, list) };
  const state = calls.length > 0 && calls.every((call) => call.kept) ? 'kept' : words(status);
  const total = calls[0]?.item?.total;
  if (!total) return { status, state };
  const tally = `${calls.filter((call) => SUCCESSES.includes(call.status)).length} of ${total} done`;
  if (!SUCCESSES.includes(status)) return { status, state: dotted(tally, state) };
  // The items so far went well, but others have not started.
  if (calls.length < total) return { status: run.status === 'running' ? 'running' : undefined, state: tally };
  return { status, state: dotted(tally, state !== 'completed' && state) };
}

/** @param {{run: Run, chosen: string, choose: (id: string) => void}} props */
export function StepGraph({ run, chosen, choose }) {
  const { places, width, height } = arrange(run.steps ?? []);
  const frame = useRef(/** @type {?HTMLElement} */ (null));
  // Where the graph is wider than the screen, it opens on the step that is going on or has failed.
  useLayoutEffect(() => {
    const news = places.find(({ step }) => step?.status && (isOpen(step.status) || FAILURES.includes(step.status)));
    if (news) frame.current?.scrollTo(corner(news)[0] + (WIDTH - frame.current.clientWidth) / 2, 0);
  }, []);
  const byId = new Map(run.children?.map((call) => [call.run_id, call]));
  const box = (/** @type {Place} */ place) => {
    if (!place.step) return null;
    const { list, id, label, run_ids } = place.step;
    const [left, top] = corner(place);
    const calls = run_ids.flatMap((id) => byId.get(id) ?? []);
    const call = calls.find((call) => call.status === place.step?.status);
    const { status, state } = progress(run, place.step, calls);
    const where = [...new Set(calls.map(placeOf).filter(Boolean))].join(', ');
    return html`<button key="${list} ${id}" data-step=${id} data-status=${status ?? 'pending'} title=${dotted(label, state, where)}
      style=${{ left: `${left}px`, top: `${top}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` }}
      aria-pressed=${run_ids.includes(chosen)} aria-disabled=${!call} onClick=${() => call && choose(call.run_id)}>
      <code>${label}</code>
      <small>${dotted(list !== 'steps' && words(list), state)}</small>
      ${where && html`<small class="where">${where}</small>`}
    </button>`;
  };
  return html`<div ref=${frame} class="graph padded">
    <div class="steps" style=${{ width: `${width}px` }}>
      <svg width=${width} height=${height} aria-hidden="true">${places.map((to) => to.after.map((from) => line(from, to)))}</svg>
      ${places.map(box)}
    </div>
  </div>`;
}
