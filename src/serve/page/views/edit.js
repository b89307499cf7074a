// A definition's text, checked as it is typed.

/** @import { Page } from '../page.js' */
/** @import { Problem } from '../types.js' */
import { ApiError, call, query } from '../api.js';
import { fill, h } from '../dom.js';
import { action, failure, heading, linkButton, problemList } from '../parts/basics.js';

const CHECK_AFTER_MS = 400;

/** @type {Record<string, string>} */
const OUTLINES = {
  tool: 'name: \ndescription: \nmode: command\ncommand: []\n',
  trigger: 'name: \ncron: "0 9 * * *"\ninvokes: \n',
};

/** Unsaved text by address, so that following a link loses nothing. @type {Map<string, {text: string, etag: string}>} */
const drafts = new Map();
addEventListener('beforeunload', (event) => drafts.size > 0 && event.preventDefault());

/** @param {Page} page @param {string} kind @param {string} [name] Absent for a new definition. */
export async function edit(page, kind, name) {
  const [list, mayEdit] = [`/${kind}s`, page.workspace.allow_edit];
  const path = name ? `${list}/${name}` : list;
  /** @type {{file?: string, text: string, etag: string, line: number}} */
  const source = name ? await call(`${path}/source`) : { text: OUTLINES[kind], etag: '*', line: 1 };
  const { text, etag } = drafts.get(path) ?? source;
  const editor = h(
    'textarea',
    { spellcheck: 'false', wrap: 'off', autocapitalize: 'off', readonly: !mayEdit, 'aria-label': 'Definition' },
    text,
  );
  const [numbers, findings, errors] = [
    h('div', { class: 'numbers', 'aria-hidden': 'true' }),
    h('div', { role: 'status' }),
    h('div'),
  ];
  let [timer, lastCheck] = [0, 0];

  /** @param {Problem[]} problems */
  const showProblems = (problems) => {
    const isHere = (/** @type {Problem} */ problem) => !name || problem.file === source.file;
    const lines = editor.value.split('\n');
    const marked = new Set(problems.filter(isHere).map((problem) => problem.line));
    editor.rows = Math.max(lines.length + 1, 10);
    fill(
      numbers,
      lines.map((_, index) => h('div', { class: marked.has(source.line + index) && 'marked' }, source.line + index)),
    );
    const goTo = (/** @type {Problem} */ problem) => {
      const start = lines.slice(0, problem.line - source.line).reduce((sum, line) => sum + line.length + 1, 0);
      editor.focus();
      editor.setSelectionRange(start, start + (lines[problem.line - source.line]?.length ?? 0));
    };
    const opener = (/** @type {Problem} */ problem) => isHere(problem) && (() => goTo(problem));
    fill(findings, problemList(problems, opener));
  };

  /** @param {string} method @param {{dry_run?: boolean, force?: boolean}} options */
  const send = (method, options) =>
    call(`${path}${name ? '/' : ''}${query(options)}`, {
      method,
      body: method === 'DELETE' ? undefined : editor.value,
      headers: { 'Content-Type': 'application/yaml', 'If-Match': etag },
    });
  const method = name ? 'PUT' : 'POST';

  const check = async () => {
    const own = ++lastCheck;
    const outcome = await send(method, { dry_run: true, force: true }).catch((error) => error);
    if (own !== lastCheck) return;
    showProblems(outcome.problems ?? []);
    if (outcome.problems?.length) return;
    fill(
      findings,
      outcome instanceof Error
        ? failure(outcome)
        : h('span', { class: 'status', 'data-status': 'completed' }, 'no problems'),
    );
  };

  /** Asks before a change that would break other definitions. @param {string} method */
  const commit = async (method) => {
    const done = await send(method, {}).catch((error) => {
      if (!(error instanceof ApiError) || error.problems.length === 0) throw error;
      showProblems(error.problems);
      const files = [...new Set(error.problems.map((problem) => problem.file))].join(', ');
      if (error.status !== 409 || !confirm(`This breaks ${files}. Go ahead?`)) throw error;
      return send(method, { force: true });
    });
    drafts.delete(path);
    location.hash = kind === 'tool' && method !== 'DELETE' ? `#${list}/${done.name}` : `#${list}`;
  };

  editor.addEventListener('input', () => {
    if (editor.value === source.text) drafts.delete(path);
    else drafts.set(path, { text: editor.value, etag });
    if (editor.value.split('\n').length !== numbers.childElementCount) showProblems([]);
    clearTimeout(timer);
    timer = setTimeout(check, CHECK_AFTER_MS);
  });
  const back = linkButton(mayEdit ? 'Discard' : 'Back', kind === 'tool' ? `#${path}` : `#${list}`);
  back.addEventListener('click', () => drafts.delete(path));
  const remove = async () =>
    confirm(`Delete the ${kind} ${name}? A copy is kept in the state folder.`) && commit('DELETE');
  const title = name ?? `New ${kind}`;
  page.show(
    title,
    heading(
      title,
      [source.file, !mayEdit && ' · read-only, since the server was started without --allow-edit'],
      mayEdit && name && action('Delete', errors, remove, { class: 'danger' }),
      back,
      mayEdit && action('Save', errors, () => commit(method), { class: 'primary' }),
    ),
    errors,
    h(
      'div',
      { class: 'panel' },
      h('div', { class: 'editor' }, numbers, editor),
      h('div', { class: 'findings' }, findings),
    ),
  );
  showProblems(page.workspace.problems.filter((problem) => problem.file === source.file));
  if (mayEdit && name) check();
}
