import { keepToken } from '../api.js';
import { h } from '../dom.js';
import { panel } from '../parts/basics.js';

/** @param {() => void} tryAgain */
export function signIn(tryAgain) {
  const token = h('input', { type: 'password', required: true, pattern: '\\s*[!-~]+\\s*', autocomplete: 'off' });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    keepToken(token.value.trim());
    tryAgain();
  };
  const form = h(
    'form',
    { class: 'stack padded', onsubmit },
    h('p', {}, 'Open the address that ', h('code', {}, 'tools serve'), ' printed, or paste its token here.'),
    h('label', { class: 'field' }, 'Token', token),
    h('div', {}, h('button', { class: 'primary' }, 'Continue')),
  );
  return h('div', { class: 'narrow' }, panel('A valid token is required', form));
}
