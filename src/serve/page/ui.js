// The view library. In an `html` template, every value becomes text or a property: none is parsed as markup.

import htm from './vendor/htm.js';
import { h } from './vendor/preact.js';

export { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from './vendor/hooks.js';
export { h, render } from './vendor/preact.js';

/** @typedef {import('./vendor/preact.js').ComponentChildren} Content */

/** @type {(strings: TemplateStringsArray, ...values: unknown[]) => Content} */
export const html = htm.bind(/** @type {(...parts: any[]) => Content} */ (h));
