// A tool's times over a period that the reader chooses.

/** @import { Freshness, Loaded } from '../load.js' */
/** @import { Json, RunTime } from '../types.js' */
import { query } from '../api.js';
import { useApi } from '../load.js';
import { html } from '../ui.js';
import { empty, failure, Panel } from './basics.js';
import { Chart } from './chart.js';

/** @type {Record<string, string | undefined>} */
const PERIODS = {
  '24h': 'Last 24 hours',
  '7d': 'Last 7 days',
  '30d': 'Last 30 days',
  '365d': 'Last year',
  all: 'All time',
};
const MOST_POINTS = 1000;

/** Two charts share the run where they meet, since others may have begun in the same millisecond. @param {RunTime} run */
const justAfter = (run) => new Date(Date.parse(run.queued_at) + 1).toISOString();

/**
 * @param {{tool: string, period?: string, until?: string, freshness: Freshness, change: (options: Json) => void}} props
 * `until` pages back through a period that has too many runs for one chart.
 */
export function Trend({ tool, period: given = '', until, freshness, change }) {
  const period = PERIODS[given] ? given : '30d';
  const options = query({ since: period !== 'all' && period, until, limit: MOST_POINTS });
  /** @type {Loaded<RunTime[]>} */
  const { data: runs, error } = useApi(`/tools/${tool}/times${options}`, freshness);
  const choose = (/** @type {{target: HTMLSelectElement}} */ event) =>
    change({ period: event.target.value, until: '' });
  const choice = html`<select aria-label="Period" value=${period} onChange=${choose}>
    ${Object.entries(PERIODS).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
  </select>`;
  const isCut = runs?.length === MOST_POINTS;
  const paging = html`<footer class="row spaced muted">
    A chart holds ${MOST_POINTS.toLocaleString()} runs.
    ${isCut && html`<button class="link" onClick=${() => change({ until: justAfter(runs[0]) })}>Earlier ones</button>`}
    ${until && html`<button class="link" onClick=${() => change({ until: '' })}>The latest</button>`}
  </footer>`;
  return html`<${Panel} title="Times" aside=${choice}>
    ${failure(error)}
    ${runs?.length ? html`<${Chart} runs=${runs} />` : !error && empty(runs ? 'No run ended in this period.' : 'Loading…')}
    ${(isCut || until) && paging}
  <//>`;
}
