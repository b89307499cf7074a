// Each trigger's latest runs at a glance.

/** @import { Loaded } from '../load.js' */
/** @import { RunTime, Trigger } from '../types.js' */
import { query } from '../api.js';
import { dotted, duration, isOpen, sentence, time, words } from '../format.js';
import { useApi } from '../load.js';
import { html } from '../ui.js';
import { failure, Panel } from './basics.js';
import { sparkline } from './chart.js';
import { HEALTH, healthTags } from './health.js';

const LATEST_RUNS = 24;

/** @param {{trigger: Trigger}} props */
function TriggerTrend({ trigger }) {
  const { name, invokes, when } = trigger;
  /** @type {Loaded<RunTime[]>} */
  const { data: runs, error } = useApi(`/tools/${invokes}/times${query({ trigger: name, limit: LATEST_RUNS })}`, {
    matters: (change) => change.type !== 'tool_call' || (change.name === invokes && !isOpen(change.status)),
  });
  const last = runs?.at(-1);
  const latest = last && dotted(time(last.queued_at), words(last.status), duration(last.duration_seconds));
  const notYet = trigger.check_in ? 'No check-in yet' : 'No run has ended yet';
  const none = error instanceof Error ? sentence(error.message) : runs && notYet;
  return html`<li data-trigger=${name}>
    <div>
      <div class="row"><a class="mono" href="#/tools/${invokes}"><strong>${name}</strong></a>${healthTags(trigger)}</div>
      <p class="cause">${when}</p>
    </div>
    <p class="muted">${last ? html`<a href="#/runs/${last.run_id}">${latest}</a>` : none}</p>
    ${runs && last && sparkline(runs)}
  </li>`;
}

export function TriggerTimes() {
  /** @type {Loaded<Trigger[]>} */
  const { data: triggers, error } = useApi('/triggers', HEALTH);
  const enabled = triggers?.filter(({ enabled }) => enabled) ?? [];
  if (enabled.length === 0) return failure(error);
  return html`<${Panel} title="Triggers" aside=${html`<small class="muted">The times of their latest runs</small>`}>
    <ul class="listing">${enabled.map((it) => html`<${TriggerTrend} key=${it.name} trigger=${it} />`)}</ul>
  <//>`;
}
