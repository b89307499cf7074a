// Starts the page, and shows the view that the address names.

/** @import { Loaded } from './load.js' */
/** @import { Workspace } from './types.js' */
import { useAddress } from './address.js';
import { access, call, signOut, token } from './api.js';
import { setClock } from './format.js';
import { follow } from './live.js';
import { definitionsOnly, useApi, useLoad } from './load.js';
import { failure, tag, warning } from './parts/basics.js';
import { html, render, useLayoutEffect, useState } from './ui.js';
import { Approvals } from './views/approvals.js';
import { Cards } from './views/cards.js';
import { Edit } from './views/edit.js';
import { History } from './views/history.js';
import { RunView } from './views/run.js';
import { SignIn } from './views/sign-in.js';
import { Status } from './views/status.js';
import { ToolView } from './views/tool.js';
import { Tools } from './views/tools.js';
import { Triggers } from './views/triggers.js';

/** A view gets the groups of its pattern as properties. @type {[RegExp, Function][]} */
const ROUTES = [
  [/^(?<kind>tool|trigger)s\/\+$/, Edit],
  [/^(?<kind>tool|trigger)s\/(?<name>[\w.-]+)\/source$/, Edit],
  [/^tools\/(?<name>[\w.-]+)$/, ToolView],
  [/^tools$/, Tools],
  [/^triggers$/, Triggers],
  [/^runs\/(?<id>\w+)$/, RunView],
  [/^runs$/, History],
  [/^approvals$/, Approvals],
  [/^cards$/, Cards],
];

const SECTIONS = {
  '': 'Status',
  tools: 'Tools',
  triggers: 'Triggers',
  runs: 'History',
  approvals: 'Approvals',
  cards: 'Cards',
};

/** @param {string} path */
async function loadWorkspace(path) {
  /** @type {Workspace} */
  const workspace = await call(path);
  setClock(workspace);
  return workspace;
}

/** @param {string} [root] */
function brand(root) {
  return html`<a class="brand" href="#/" title=${root}>
    <img src="page/icon.svg" alt="" width="24" height="24" />${root?.split('/').pop() || 'tools'}
  </a>`;
}

/** @param {{section: string}} props */
function Sections({ section }) {
  /** @type {Record<string, number | undefined>} */
  const counts = { approvals: useApi('/approvals').data?.length, cards: useApi('/cards/unread').data?.count };
  const link = (/** @type {[string, string]} */ [path, name]) =>
    html`<a key=${path} href="#/${path}" aria-current=${path === section ? 'page' : null}>
      ${name}${Boolean(counts[path]) && html`<span class="count ${path}">${counts[path]}</span>`}
    </a>`;
  return html`<nav aria-label="Sections">${Object.entries(SECTIONS).map(link)}</nav>`;
}

/** Null until the first answer, or the lack of one. */
function useConnection() {
  const [isLive, setLive] = useState(/** @type {?boolean} */ (null));
  useLayoutEffect(() => {
    const end = new AbortController();
    follow(setLive, end.signal);
    return () => end.abort();
  }, []);
  return isLive;
}

/** @param {?boolean} isLive */
function connection(isLive) {
  return html`<span id="connection" role="status" data-status=${isLive === null ? null : isLive ? 'completed' : 'failed'}>
    ${isLive !== null && (isLive ? 'Live' : 'Not answering')}
  </span>`;
}

/** Whether a link's token was turned down, until the reader goes on. @param {number} entry */
function useStaleLink(entry) {
  const [refusedAt, setRefusedAt] = useState(/** @type {?number} */ (null));
  useLayoutEffect(() => {
    const note = () => setRefusedAt(history.state?.entry);
    access.addEventListener('stale-link', note);
    return () => access.removeEventListener('stale-link', note);
  }, []);
  return refusedAt === entry;
}

/** @param {ReturnType<typeof useAddress>} address */
function Site({ path, options, entry }) {
  const isLive = useConnection();
  const hasStaleLink = useStaleLink(entry);
  /** @type {Loaded<Workspace>} */
  const { data: workspace, error } = useLoad('/workspace', loadWorkspace, { matters: definitionsOnly });
  const [pattern, View] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [/^/, Status];
  const view = html`<${View} key=${path} workspace=${workspace} options=${options} ...${pattern.exec(path)?.groups} />`;
  return html`
    <header class="top">
      ${brand(workspace?.root)}<${Sections} section=${path.split('/')[0]} />
      <div class="standing">
        ${workspace?.token && tag(`${workspace.token.name}: ${workspace.token.scopes.join(', ')}`)}${connection(isLive)}
        <button class="link" onClick=${signOut}>Sign out</button>
      </div>
    </header>
    <main class="stack">
      ${isLive === false && warning('The server is not answering, so this may be out of date. The page keeps trying.')}
      ${hasStaleLink && warning("That link's token was not accepted. You are still signed in as before.")}
      ${workspace ? view : failure(error)}
    </main>
  `;
}

function App() {
  const address = useAddress();
  const [entry, setEntry] = useState({ token: token(), isRefused: false });
  useLayoutEffect(() => {
    access.addEventListener('change', () => setEntry({ token: token(), isRefused: false }));
    access.addEventListener('refused', () => setEntry({ token: token(), isRefused: true }));
  }, []);
  if (entry.token && !entry.isRefused) return html`<${Site} key=${entry.token} ...${address} />`;
  return html`<header class="top">${brand()}</header><main><${SignIn} isRefused=${entry.isRefused} /></main>`;
}

render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById('page')));
