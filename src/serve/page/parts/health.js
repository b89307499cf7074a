// What is wrong with the workspace's files and schedules, for the views that speak of them.

/** @import { Problem, Trigger } from '../types.js' */
import { go } from '../address.js';
import { words } from '../format.js';
import { html } from '../ui.js';
import { Panel, problemList, tag } from './basics.js';

/** A scheduler's end, or a deadline that passes, changes no run's status. */
export const HEALTH = { everyMs: 5000 };

/** The server's own account, without the run that only a scheduler could start. @param {Trigger} trigger */
export const nextRun = ({ next_run_at, obstacle }) => (obstacle ? null : next_run_at);

/** @param {Trigger} trigger */
export function healthTags({ health, concerns }) {
  if (concerns.length > 0) return concerns.map(({ kind }) => concernTag(kind));
  return health !== 'ok' && tag(health, 'warn');
}

/** @param {string} kind */
export const concernTag = (kind) =>
  tag(words(kind), ['awaiting_approval', 'held', 'slow'].includes(kind) ? 'warn' : 'bad');

/** The page cannot do this itself. */
export const howToSchedule = () =>
  html`Start the server with <code>--daemon</code>, or run <code>tools cron install</code>.`;

/** @param {Problem[]} problems */
export function brokenFiles(problems) {
  const list = problemList(problems, ({ kind, name }) => name && (() => go(`#/${kind}s/${name}/source`)));
  return list && html`<${Panel} title="Files with errors"><div class="padded">${list}</div><//>`;
}
