// An approval's preview in words. A field that has no words here is listed as it is, so that nothing goes unshown.

/** @import { Json } from '../types.js' */
/** @import { Content } from '../ui.js' */
import { dotted, exact, plain, spelledOut, words } from '../format.js';
import { html } from '../ui.js';
import { tag } from './basics.js';
import { unifiedDiff } from './comparison.js';
import { fields, hasFields } from './value.js';

/** The mildest first. @type {Record<string, string | undefined>} */
const RISKS = {
  pure: 'It only computes.',
  'read-local': 'It reads from this machine.',
  'read-remote': 'It reads from other machines.',
  'write-local': 'It changes things on this machine.',
  'write-remote': 'It changes things on other machines.',
  'destructive-local': 'It can delete or overwrite things on this machine.',
  'destructive-remote': 'It can delete or overwrite things on other machines.',
  privileged: 'It acts with special privileges.',
  financial: 'It can spend money.',
};

/** The call and each that it is known to make. @param {Json} preview @returns {Json[]} */
const callsOf = (preview) => [
  preview,
  ...['deps', 'context', 'steps', 'save_answer', 'finally'].flatMap((list) => preview[list] ?? []).flatMap(callsOf),
];

/** The gravest risk among them, in words. @param {Json} preview */
export function riskOf(preview) {
  const calls = callsOf(preview);
  const risk = Object.keys(RISKS).findLast((name) => calls.some((call) => call.risk === name)) ?? '';
  const callsOthers = calls.some((call) => call.can_call || call.fallback || !call.risk);
  const isElsewhere = calls.some(({ runs_on }) => runs_on?.ssh || runs_on?.slurm);
  const harm = isElsewhere ? RISKS[risk]?.replace('this machine', 'the machine that it runs on') : RISKS[risk];
  return html`${tag(risk, 'warn')}${harm}${callsOthers && ' The tools that it calls may do more.'}`;
}

/** As a shell would need it, so that it is plain where each argument ends. @param {unknown[]} argv */
function commandLine(argv) {
  const quote = (/** @type {string} */ word) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return argv.map(plain).map(quote).join(' ');
}

/** @param {unknown} text */
const code = (text) => html`<code>${spelledOut(plain(text))}</code>`;

/** @param {Content} lead @param {unknown} text */
const quoted = (lead, text) => html`<p>${lead}</p><pre>${spelledOut(plain(text))}</pre>`;

/** @param {string} lead @param {Content} body */
const part = (lead, body) => html`<p>${lead}</p><div class="indented">${body}</div>`;

/** An included tool has a `folder` of its own. @param {Json} preview @param {string} root The workspace's folder. */
function folderOf({ cwd, folder, sandbox, runs_on }, root) {
  if (runs_on?.ssh) return cwd ? code(cwd) : "the login's home folder";
  if (/^[/~]/.test(cwd ?? '')) return code(cwd);
  if (sandbox && !cwd) return 'a new folder in the sandbox';
  return code([root, folder, cwd].filter((part) => part && part !== '.').join('/'));
}

/** @param {Json} preview @param {string} root */
function whereItRuns(preview, root) {
  const { ssh, container, slurm } = preview.runs_on ?? {};
  const folder = html`in ${folderOf(preview, root)}`;
  if (ssh) return html`on ${code(ssh)}, ${folder}`;
  if (container) return html`in the container ${code(container)}, ${folder}`;
  if (slurm) return html`on the Slurm partition ${code(slurm)}, ${folder}`;
  return folder;
}

/** What `ops.write` would do to a file. @param {string} difference */
function rewriting(difference) {
  const [before, after, ...lines] = difference.replace(/\n$/, '').split('\n');
  const verb = before === '--- /dev/null' ? 'add' : 'change';
  const whole = (/** @type {string} */ line) => spelledOut(`${line}\n`).slice(0, -1);
  return html`<p>It will ${verb} ${code(after.slice('+++ '.length))}:</p>${unifiedDiff(lines, whole)}`;
}

/** What it does, and the fields that this leaves unsaid. @param {Json} preview @param {string} root @returns {[Content, Json]} */
function work(preview, root) {
  const { command, script, shell, cwd, folder, ...besideProgram } = preview;
  const { method, url, ...besideRequest } = preview;
  const { steps, ...besideSteps } = preview;
  const { query, ...besideQuery } = preview;
  if (command)
    return [quoted(html`It will run this command ${whereItRuns(preview, root)}:`, commandLine(command)), besideProgram];
  if (script) {
    const program = shell && html` with ${code(commandLine([shell].flat()))}`;
    return [quoted(html`It will run this script${program} ${whereItRuns(preview, root)}:`, script), besideProgram];
  }
  if (url) return [quoted(`It will send a ${method} request to:`, url), besideRequest];
  if (steps) return [stepList('It will run these steps:', steps, root), besideSteps];
  if (query && preview.mode === 'query') return [quoted('It will run this SQL:', query), besideQuery];
  const { operation, ...besideOperation } = preview;
  const { difference, ...scope } = preview.scope ?? {};
  // The server has put the difference in place of the text.
  if (operation === 'write' && difference && !('text' in scope))
    return [rewriting(difference), { ...besideOperation, scope }];
  /** @type {Record<string, string | undefined>} */
  const others = {
    agent: 'It will ask a model, which may call tools.',
    transform: 'It will ask a model.',
    mcp: 'It will call a tool of an MCP server.',
  };
  return [others[preview.mode] && html`<p>${others[preview.mode]}</p>`, preview];
}

/** @param {string} lead @param {Json[]} steps @param {string} root @returns {Content} */
function stepList(lead, steps, root) {
  const start = (/** @type {string[]} */ needs) => (needs.length > 0 ? `after ${needs.join(', ')}` : 'at once');
  const step = (/** @type {Json} */ { id, needs, ...preview }) =>
    html`<li>
      <p><strong>${code(preview.tool_name)}</strong> <span class="muted">${dotted(id && `step ${id}`, needs && start(needs), preview.risk)}</span></p>
      ${plan(preview, root)}
    </li>`;
  return html`<p>${lead}</p><ol>${steps.map(step)}</ol>`;
}

/** @param {Json} preview @param {string} root @returns {Content} */
export function plan(preview, root) {
  const [action, { tool_name, mode, risk, approval, scope, deps, context, finally: last, ...rest }] = work(
    preview,
    root,
  );
  const settings = Object.fromEntries(Object.entries(rest).map(([key, value]) => [words(key), value]));
  return html`<div class="plan">
    ${deps && stepList('First it will run:', deps, root)}
    ${context && stepList('It will gather:', context, root)}
    ${action}
    ${last && stepList('However that ends, it will run:', last, root)}
    ${hasFields(scope) && part('With this input:', fields(scope, exact))}
    ${hasFields(settings) && part('And with these settings:', fields(settings, exact))}
  </div>`;
}
