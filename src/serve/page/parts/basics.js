// The small pieces that every view uses.

/** @import { Attributes, Content } from '../dom.js' */
/** @import { Problem, Tool } from '../types.js' */
import { ApiError } from '../api.js';
import { fill, h } from '../dom.js';
import { visible, words } from '../format.js';

/** @param {Content} title @param {Content} lead @param {Content[]} actions */
export function heading(title, lead, ...actions) {
  return h(
    'div',
    { class: 'heading' },
    h('div', {}, h('h1', {}, title), lead && h('p', { class: 'muted' }, lead)),
    h('div', { class: 'row' }, ...actions),
  );
}

/** @param {string} title @param {Content} body @param {Content} [aside] */
export function panel(title, body, aside) {
  return h('section', { class: 'panel' }, h('header', {}, h('h2', {}, title), aside), body);
}

/** @param {string} name */
export const status = (name) => h('span', { class: 'status', 'data-status': name }, words(name));

/** @param {Content} text @param {'warn' | 'bad'} [tone] */
export const tag = (text, tone) => h('span', { class: `tag ${tone ?? ''}` }, text);

/** @param {Content[]} content */
export const empty = (...content) => h('p', { class: 'empty' }, ...content);

/** @param {string} name */
export const toolLink = (name) => h('a', { href: `#/tools/${name}`, class: 'mono' }, name);

/** @param {string} label @param {string} href */
export const linkButton = (label, href) => h('a', { class: 'button', href }, label);

/** @param {Tool} tool */
export function toolTags(tool) {
  return [
    tag(tool.mode),
    tag(tool.risk),
    tool.trust_level !== 'direct' && tag(tool.trust_level),
    tool.approval !== 'automatic' && tag(`approval: ${tool.approval}`, 'warn'),
    !tool.enabled && tag('disabled', 'warn'),
    tool.missing.length > 0 && tag(`needs ${tool.missing.join(', ')}`, 'warn'),
    tool.problems.length > 0 && tag('broken', 'bad'),
  ];
}

/** @param {string} message @param {?string} [hint] @param {Content} [more] */
export function notice(message, hint, more) {
  const advice = hint && h('p', { class: 'muted' }, visible(hint));
  return h('div', { class: 'notice', role: 'alert' }, h('p', {}, visible(message)), advice, more);
}

/** @param {unknown} error */
export function failure(error) {
  return error instanceof ApiError ? notice(error.message, error.hint) : notice(String(error));
}

/**
 * @param {Problem[]} problems
 * @param {(problem: Problem) => (() => unknown) | false | '' | null | undefined} [opener] What a click on its place does.
 */
export function problemList(problems, opener) {
  const item = (/** @type {Problem} */ problem) => {
    const place = `${problem.file}:${problem.line}`;
    const onclick = opener?.(problem);
    return h(
      'li',
      {},
      tag(problem.severity, problem.severity === 'error' ? 'bad' : 'warn'),
      onclick ? h('button', { class: 'link mono', onclick }, place) : h('code', {}, place),
      h('span', {}, visible(problem.message), problem.hint && h('span', { class: 'muted' }, ` — ${problem.hint}`)),
    );
  };
  return problems.length > 0 && h('ul', { class: 'problems' }, problems.map(item));
}

/**
 * A button that rests while its work goes on, and shows in `errors` why that failed.
 * @param {string} label @param {Element} errors @param {() => Promise<unknown>} work @param {Attributes} [attributes]
 */
export function action(label, errors, work, attributes) {
  const button = h('button', { type: 'button', ...attributes }, label);
  button.addEventListener('click', async () => {
    button.disabled = true;
    fill(errors);
    await work().catch((error) => fill(errors, failure(error)));
    button.disabled = false;
  });
  return button;
}
