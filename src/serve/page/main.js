// Starts the page, and shows the view that the address names.

/** @import { Workspace } from './types.js' */
import { ApiError, call, takeTokenFromAddress } from './api.js';
import { fill } from './dom.js';
import { setClock } from './format.js';
import { follow } from './live.js';
import { Page } from './page.js';
import { failure } from './parts/basics.js';
import { approvals } from './views/approvals.js';
import { cards } from './views/cards.js';
import { edit } from './views/edit.js';
import { history } from './views/history.js';
import { run } from './views/run.js';
import { signIn } from './views/sign-in.js';
import { tool } from './views/tool.js';
import { tools } from './views/tools.js';
import { triggers } from './views/triggers.js';

/** @type {[RegExp, (page: Page, ...parts: string[]) => Promise<unknown>][]} */
const ROUTES = [
  [/^(tool|trigger)s\/\+$/, edit],
  [/^(tool|trigger)s\/([\w.-]+)\/source$/, edit],
  [/^tools\/([\w.-]+)$/, tool],
  [/^triggers$/, triggers],
  [/^runs\/(\w+)$/, run],
  [/^runs$/, history],
  [/^approvals$/, approvals],
  [/^cards$/, cards],
];

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

let visit = new AbortController();
let [shownPath, isFollowing] = ['', false];

async function navigate() {
  takeTokenFromAddress();
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [path, options] = location.hash.replace(/^#\/?/, '').split('?');
  const content = await open(path || 'tools', new URLSearchParams(options), signal).catch((error) =>
    error instanceof ApiError && error.status === 401 ? signIn(navigate) : failure(error),
  );
  if (signal.aborted) return;
  fill(part('main'), content);
  if (path !== shownPath) scrollTo(0, 0);
  shownPath = path;
}

/** @param {string} path @param {URLSearchParams} options @param {AbortSignal} left */
async function open(path, options, left) {
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.getAttribute('href') === `#/${path.split('/')[0]}` ? 'page' : null;
  }
  /** @type {Workspace} */
  const workspace = await call('/workspace');
  setClock(workspace);
  fill(part('#workspace'), workspace.root.split('/').pop()).title = workspace.root;
  if (!isFollowing) follow(showConnection);
  isFollowing = true;

  const page = new Page(workspace, options, left);
  const [pattern, view] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [/^/, tools];
  await Promise.all([
    view(page, ...(pattern.exec(path)?.slice(1) ?? [])).catch((error) => page.fail(error)),
    page.keepFresh(showWaiting),
  ]);
  return page.element;
}

async function showWaiting() {
  const { length } = await call('/approvals');
  fill(part('#waiting'), length).hidden = length === 0;
}

/** @param {boolean} isLive */
function showConnection(isLive) {
  fill(part('#connection'), isLive ? 'Live' : 'Reconnecting…').dataset.status = isLive ? 'completed' : 'failed';
}

addEventListener('hashchange', navigate);
navigate();
