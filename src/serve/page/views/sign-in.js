import { keepToken } from '../api.js';
import { notice, Panel } from '../parts/basics.js';
import { html, useLayoutEffect, useRef } from '../ui.js';

/** @param {{isRefused: boolean}} props */
export function SignIn({ isRefused }) {
  const field = useRef(/** @type {?HTMLInputElement} */ (null));
  useLayoutEffect(() => {
    // The tab would go on naming what was last looked at.
    document.title = 'tools';
    field.current?.focus();
  }, []);
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const given = field.current?.value.trim();
    // The whole address will do as well.
    if (given) keepToken(given.replace(/^http.*#token=/, ''));
  };
  return html`<div class="narrow">
    <${Panel} title="A token is required">
      <form class="stack padded" onSubmit=${submit}>
        ${isRefused && notice('That token was refused.', 'It may be cut short, replaced or revoked, or not allowed to read.')}
        <p>Open the address that <code>tools serve</code> printed, or paste its token here.</p>
        <label class="field">Token<input ref=${field} type="password" autocomplete="off" /></label>
        <div><button class="primary">Continue</button></div>
      </form>
    <//>
  </div>`;
}
