/** @import { Change, Workspace } from './types.js' */
/** @import { Content } from './dom.js' */
import { fill, h } from './dom.js';
import { listen } from './live.js';
import { failure } from './parts/basics.js';

/** However fast changes come, a view loads no more often than this. */
const PAUSE_MS = 250;

/** @param {Change} change */
export const definitionsOnly = (change) => change.type !== 'tool_call';

/** One visit to one view. What it started ends when the reader moves on. */
export class Page {
  #notice = h('div');
  #body = h('div', { class: 'stack' });

  /** @param {Workspace} workspace @param {URLSearchParams} options @param {AbortSignal} left */
  constructor(workspace, options, left) {
    this.workspace = workspace;
    this.options = options;
    this.left = left;
    this.element = h('div', { class: 'stack' }, this.#notice, this.#body);
  }

  /** @param {string} title @param {Content[]} content */
  show(title, ...content) {
    if (!this.left.aborted) document.title = `${title} · tools`;
    fill(this.#body, ...content);
  }

  /** @param {unknown} error */
  fail(error) {
    fill(this.#notice, failure(error));
  }

  /**
   * Runs `refresh` now, and again after each change that matters. Gives a way to ask for it once more.
   * @param {() => Promise<unknown>} refresh
   * @param {(change: Change) => boolean} matters
   */
  async keepFresh(refresh, matters = () => true) {
    let [isBusy, isStale, hasFailed] = [false, false, false];
    const attempt = async () => {
      try {
        await refresh();
        if (hasFailed) fill(this.#notice);
        hasFailed = false;
      } catch (error) {
        hasFailed = true;
        this.fail(error);
      }
    };
    const again = async () => {
      isStale = true;
      if (isBusy) return;
      isBusy = true;
      while (isStale && !this.left.aborted) {
        isStale = false;
        await attempt();
        await new Promise((wake) => setTimeout(wake, PAUSE_MS));
      }
      isBusy = false;
    };
    listen((change) => matters(change) && again(), this.left);
    isBusy = true;
    await attempt();
    isBusy = false;
    if (isStale) again();
    return again;
  }

  /** @param {number} milliseconds @param {() => void} work */
  every(milliseconds, work) {
    const timer = setInterval(() => (this.left.aborted ? clearInterval(timer) : work()), milliseconds);
  }
}
