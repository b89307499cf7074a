// The small pieces that every view uses.

/** @import { Problem, Tool } from '../types.js' */
/** @import { Content } from '../ui.js' */
import { ApiError } from '../api.js';
import { advice, sentence, visible, words } from '../format.js';
import { html, useLayoutEffect } from '../ui.js';

/** It names the browser's tab too. @param {{title: string, badge?: Content, lead?: Content, children?: Content}} props */
export function Heading({ title, badge, lead, children }) {
  useLayoutEffect(() => {
    document.title = `${title} · tools`;
  }, [title]);
  return html`<div class="heading">
    <div><h1>${title}${badge}</h1>${lead && html`<p class="muted">${lead}</p>`}</div>
    <div class="row">${children}</div>
  </div>`;
}

/** @param {{title: string, aside?: Content, children?: Content}} props */
export function Panel({ title, aside, children }) {
  return html`<section class="panel" aria-label=${title}><header><h2>${title}</h2>${aside}</header>${children}</section>`;
}

/** @param {string} name */
export const status = (name) => html`<span class="status" data-status=${name}>${words(name)}</span>`;

/** @param {Content} text @param {'warn' | 'bad'} [tone] */
export const tag = (text, tone) => html`<span class="tag ${tone ?? ''}">${text}</span>`;

/** @param {Content} content */
export const empty = (content) => html`<p class="empty">${content}</p>`;

/** @param {string} name */
export const toolLink = (name) => html`<a class="mono" href="#/tools/${name}">${name}</a>`;

/** @param {string} label @param {string} href */
export const linkButton = (label, href) => html`<a class="button" href=${href}>${label}</a>`;

/** @param {string} title @param {Content} body */
export const labelled = (title, body) => html`<div class="stack tight"><h3 class="label">${title}</h3>${body}</div>`;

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

/** @param {string} message @param {?string} [hint] */
export function notice(message, hint) {
  const more = advice(hint);
  return html`<div class="notice" role="alert"><p>${visible(message)}</p>${more && html`<p class="muted">${more}</p>`}</div>`;
}

/** @param {Content} content */
export const warning = (content) => html`<p class="notice warn" role="status">${content}</p>`;

/** The first error that there is, if any. @param {unknown[]} errors */
export function failure(...errors) {
  const error = errors.find(Boolean);
  if (!error) return null;
  return error instanceof ApiError ? notice(error.message, error.hint) : notice(sentence(String(error)));
}

/**
 * @param {Problem[]} problems
 * @param {(problem: Problem) => (() => unknown) | false | '' | null | undefined} [opener] What a click on its place does.
 */
export function problemList(problems, opener) {
  const item = (/** @type {Problem} */ problem) => {
    const place = `${problem.file}:${problem.line}`;
    const open = opener?.(problem);
    const hint = advice(problem.hint);
    return html`<li key="${place} ${problem.message}">
      ${tag(problem.severity, problem.severity === 'error' ? 'bad' : 'warn')}
      ${open ? html`<button class="link mono" onClick=${open}>${place}</button>` : html`<code>${place}</code>`}
      <span>${visible(problem.message)}${hint && html`<span class="muted"> — ${hint}</span>`}</span>
    </li>`;
  };
  return problems.length > 0 && html`<ul class="problems">${problems.map(item)}</ul>`;
}
