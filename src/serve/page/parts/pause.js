// Holding all schedules for maintenance.

/** @import { Overview } from '../types.js' */
import { post, query } from '../api.js';
import { time, visible } from '../format.js';
import { reloadAll } from '../live.js';
import { html, useState } from '../ui.js';
import { SteadyButton, useWork } from './action.js';
import { failure } from './basics.js';

const LENGTHS = { '': 'Until I resume', '1h': 'For an hour', '4h': 'For 4 hours', '1d': 'For a day' };

/** @param {{pause: NonNullable<Overview['paused']>, mayResume: boolean}} props */
export function Paused({ pause: { until, reason }, mayResume }) {
  const work = useWork();
  const resume = () => work.start(() => post('/resume').then(reloadAll));
  return html`
    <div class="notice warn row apart" role="status">
      <p>All schedules are paused${until && ` until ${time(until)}`}${reason ? `: ${visible(reason)}` : '.'}</p>
      ${mayResume && html`<${SteadyButton} isOff=${work.isBusy} onClick=${resume}>Resume<//>`}
    </div>
    ${failure(work.error)}
  `;
}

export function PauseForm() {
  const work = useWork();
  const [length, setLength] = useState('');
  const [reason, setReason] = useState('');
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    work.start(() => post(`/pause${query({ for: length, reason })}`).then(reloadAll));
  };
  return html`<details class="pause">
    <summary>Pause all schedules</summary>
    <form class="row" onSubmit=${submit}>
      <select aria-label="How long" value=${length}
        onChange=${(/** @type {{target: HTMLSelectElement}} */ event) => setLength(event.target.value)}>
        ${Object.entries(LENGTHS).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
      </select>
      <input placeholder="Why? (optional)" aria-label="Reason for pausing" value=${reason}
        onInput=${(/** @type {{target: HTMLInputElement}} */ event) => setReason(event.target.value)} />
      <button aria-disabled=${work.isBusy}>Pause</button>
    </form>
    ${failure(work.error)}
  </details>`;
}
