// A definition's text, checked as it is typed.

/** @import { Loaded } from '../load.js' */
/** @import { Problem, ViewProps } from '../types.js' */
import { go } from '../address.js';
import { ApiError, call, isNotFound, mayPass, onSignOut, query } from '../api.js';
import { dotted } from '../format.js';
import { reloadAll } from '../live.js';
import { definitionsOnly, useApi, useReconnection } from '../load.js';
import { Button, SteadyButton, useWork } from '../parts/action.js';
import { failure, Heading, Panel, problemList, warning } from '../parts/basics.js';
import { comparison } from '../parts/comparison.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';

/** @typedef {{text: string, etag: string}} Version A draft has the `etag` of the text that it began from. */
/** @typedef {Version & {file?: string, line: number}} Source */

const CHECK_AFTER_MS = 400;

/** @type {Record<string, string>} */
const OUTLINES = {
  tool: 'name: \ndescription: \nmode: command\ncommand: []\n',
  trigger: 'name: \ncron: "0 9 * * *"\ninvokes: \n',
};

/** Unsaved text by address, so that following a link loses nothing. @type {Map<string, Version>} */
const drafts = new Map();
onSignOut(() => drafts.clear());
addEventListener('beforeunload', (event) => drafts.size > 0 && event.preventDefault());

/** @param {string} path @returns {[Version | undefined, (draft?: Version) => void]} */
function useDraft(path) {
  const [draft, setDraft] = useState(drafts.get(path));
  const keep = (/** @type {Version | undefined} */ next) => {
    if (next) drafts.set(path, next);
    else drafts.delete(path);
    setDraft(next);
  };
  return [draft, keep];
}

/** What a trial finds, soon after the typing stops. @param {string | false} text @param {boolean} isGone @param {() => Promise<any>} trial */
function useFindings(text, isGone, trial) {
  const [findings, setFindings] = useState(
    /** @type {{problems: Problem[], error?: unknown} | undefined} */ (undefined),
  );
  const [round, setRound] = useState(0);
  useReconnection(() => mayPass(findings?.error) && setRound(round + 1));
  useLayoutEffect(() => {
    if (text === false) return setFindings(undefined);
    let isCurrent = true;
    const check = async () => {
      const outcome = await trial().catch((error) => ({ error, problems: error.problems ?? [] }));
      if (isCurrent) setFindings(outcome);
    };
    const timer = setTimeout(check, CHECK_AFTER_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [text, isGone, round]);
  return findings;
}

/**
 * @param {{text: string, source: Source, findings: ReturnType<typeof useFindings>, onType?: (text: string) => void}} props
 */
function Editor({ text, source, findings, onType }) {
  const field = useRef(/** @type {?HTMLTextAreaElement} */ (null));
  const lines = text.split(/\r?\n/);
  const isHere = (/** @type {Problem} */ problem) => !source.file || problem.file === source.file;
  const marked = new Set(findings?.problems.filter(isHere).map((problem) => problem.line - source.line));
  const select = (/** @type {number} */ index) => {
    const start = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
    field.current?.focus();
    field.current?.setSelectionRange(start, start + (lines[index]?.length ?? 0));
  };
  const opener = (/** @type {Problem} */ problem) => isHere(problem) && (() => select(problem.line - source.line));
  const allIsWell = html`<span class="status" data-status="completed">no problems</span>`;
  return html`<div class="panel">
    <div class="editor">
      <div class="numbers" aria-hidden="true">
        ${lines.map((_, index) => html`<div class=${marked.has(index) ? 'marked' : null}>${source.line + index}</div>`)}
      </div>
      <textarea ref=${field} aria-label="Definition" value=${text} rows=${Math.max(lines.length + 1, 10)} wrap="off"
        spellcheck=${false} autocapitalize="off" readonly=${!onType}
        onInput=${(/** @type {{target: HTMLTextAreaElement}} */ event) => onType?.(event.target.value)} />
    </div>
    <div class="findings" role="status">
      ${findings && (problemList(findings.problems, opener) || failure(findings.error) || allIsWell)}
    </div>
  </div>`;
}

/** @param {string} kind @param {string} [name] @param {string} [file] The one that it was in. */
function howToRestore(kind, name, file = '') {
  const offer = ` You can save this text anew, as ${kind}s.d/${name}.yaml.`;
  const folder = /^(.+?)\/(tool|trigger)s\.d\//.exec(file)?.[1];
  if (!folder) return offer;
  return `${offer} That is outside ${folder}, so its paths and short names would be the workspace's.`;
}

/** @param {ViewProps & {kind: string, name?: string}} props A new definition has no name. */
export function Edit({ workspace, kind, name }) {
  const list = `/${kind}s`;
  const mayEdit = workspace.allow_edit;
  const [path, saving] = name ? [`${list}/${name}`, 'PUT'] : [list, 'POST'];
  /** @type {Loaded<Source>} */
  const loaded = useApi(name && `${path}/source`, { matters: definitionsOnly });
  const [draft, setDraft] = useDraft(path);
  const [wasRefused, setRefused] = useState(false);
  const work = useWork();
  const isGone = isNotFound(loaded.error);
  /** @type {Source | undefined} */
  let source = name ? loaded.data : { text: OUTLINES[kind], etag: '*', line: 1 };
  const left = draft ?? source;
  if (isGone && left) source = { text: source?.text ?? '', etag: left.etag, line: 1 };
  const { text, etag } = draft ?? source ?? { text: '', etag: '*' };

  /** @param {string} method @param {string} seen @param {{dry_run?: boolean, force?: boolean}} options */
  const send = (method, seen, options) =>
    call(`${path}${name ? '/' : ''}${query(options)}`, {
      method,
      body: method === 'DELETE' ? undefined : text,
      headers: { 'Content-Type': 'application/yaml', ...(isGone ? { 'If-None-Match': '*' } : { 'If-Match': seen }) },
    });
  const isWorthChecking = mayEdit && Boolean(source && (name || draft));
  const checked = useFindings(isWorthChecking && text, isGone, () => send(saving, '*', { dry_run: true, force: true }));
  if (!source) return failure(loaded.error);

  /** Asks before a change that would break other definitions. @param {string} method @param {string} seen */
  const insist = (method, seen) =>
    send(method, seen, {}).catch((error) => {
      const broken = error instanceof ApiError && error.status === 409 ? error.problems : [];
      const files = [...new Set(broken.map((problem) => problem.file))].join(', ');
      if (!files || !confirm(`This breaks ${files}. Go ahead?`)) throw error;
      return send(method, seen, { force: true });
    });
  /** @param {string} method @param {string} seen */
  const commit = (method, seen) =>
    work.start(async () => {
      try {
        const done = await insist(method, seen);
        setDraft(undefined);
        go(kind === 'tool' && method !== 'DELETE' ? `#${list}/${done.name}` : `#${list}`);
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 412 && method === saving)) throw error;
        setDraft({ text, etag });
        setRefused(true);
      } finally {
        reloadAll();
      }
    });
  const type = (/** @type {string} */ typed) => {
    setDraft(typed === source.text ? undefined : { text: typed, etag });
    work.forget();
  };
  const discard = () => {
    type(source.text);
    setRefused(false);
  };
  const remove = () =>
    confirm(`Delete the ${kind} ${name}? A copy is kept in the state folder.`) && commit('DELETE', etag);

  const conflict =
    wasRefused &&
    etag !== source.etag &&
    html`<${Panel} key=${source.etag} title="The file changed on disk while you were typing">
      <div class="stack padded">
        <p role="alert">Nothing was saved. Keep either version, or edit yours below and then keep it.</p>
        ${comparison(source.text, text)}
        <div class="row">
          <${SteadyButton} isOff=${work.isBusy} onClick=${() => commit(saving, source.etag)}>Keep mine<//>
          <${SteadyButton} onClick=${discard}>Keep the file's<//>
        </div>
      </div>
    <//>`;
  const stored = workspace.problems.filter((problem) => problem.file === source.file);
  const findings = checked ?? (stored.length > 0 ? { problems: stored } : undefined);
  return html`
    <${Heading} title=${name ?? `New ${kind}`} lead=${dotted(source.file, !mayEdit && (workspace.token ? 'this token may not edit' : 'this server does not allow edits'))}>
      ${mayEdit && name && !isGone && html`<${Button} class="danger" onClick=${remove}>Delete<//>`}
      <a class="button" href="#${kind === 'tool' && !isGone ? path : list}" onClick=${discard}>${draft ? 'Discard' : 'Back'}</a>
      ${mayEdit && html`<${Button} class="primary" isOff=${work.isBusy} onClick=${() => commit(saving, etag)}>${isGone ? 'Save anew' : 'Save'}<//>`}
    <//>
    ${isGone && warning(`It has been deleted on disk.${mayEdit ? howToRestore(kind, name, loaded.data?.file) : ''}`)}
    ${failure(work.error, !isGone && loaded.error)}
    ${conflict}
    <${Editor} text=${text} source=${source} findings=${findings} onType=${mayEdit ? type : undefined} />
  `;
}
