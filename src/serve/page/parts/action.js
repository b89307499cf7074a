// Buttons that change something. A resting one is `aria-disabled`, since a disabled one would lose the focus.

/** @import { Content } from '../ui.js' */
import { mayPass } from '../api.js';
import { useReconnection } from '../load.js';
import { html, useLayoutEffect, useRef, useState } from '../ui.js';

/** Longer than it takes to notice that something else is under the pointer. */
const SETTLING_MS = 600;

/** One piece of work at a time, and why the last one failed. */
export function useWork() {
  const [state, setState] = useState(/** @type {{isBusy: boolean, error?: unknown}} */ ({ isBusy: false }));
  const isBusy = useRef(false);
  /** @param {() => Promise<unknown>} work */
  const start = async (work) => {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isBusy: true });
    const error = await work().then(
      () => undefined,
      (error) => error,
    );
    isBusy.current = false;
    setState({ isBusy: false, error });
  };
  const forget = () => setState({ isBusy: isBusy.current });
  useReconnection(() => mayPass(state.error) && forget());
  return { ...state, start, forget };
}

/** @typedef {{onClick: () => unknown, isOff?: boolean, class?: string, children?: Content}} ButtonProps */

/** @param {ButtonProps} props */
export function Button({ onClick, isOff = false, ...rest }) {
  return html`<button type="button" aria-disabled=${isOff} onClick=${() => isOff || onClick()} ...${rest} />`;
}

/** Tells when the page moves an element under the pointer. The reader's own scrolling is no such move. */
function watchMoves(/** @type {Element} */ element, /** @type {() => void} */ moved) {
  const measure = () => {
    const { left, top } = element.getBoundingClientRect();
    return {
      onScreen: `${Math.round(left)} ${Math.round(top)}`,
      left,
      top: top + scrollY,
      height: document.body.scrollHeight,
    };
  };
  let last = measure();
  const look = () => {
    const next = measure();
    const hasReflowed = next.left !== last.left || Math.abs(next.top - last.top) > 1 || next.height !== last.height;
    if (hasReflowed && next.onScreen !== last.onScreen) moved();
    last = next;
  };
  const changes = new MutationObserver(look);
  changes.observe(document.body, { subtree: true, childList: true, characterData: true, attributes: true });
  addEventListener('scroll', look);
  return () => {
    changes.disconnect();
    removeEventListener('scroll', look);
  };
}

/**
 * A button for what cannot be taken back. It ignores the second half of a double click, and any click just after
 * it appeared, moved or came on: those were meant for something else.
 * @param {ButtonProps} props
 */
export function SteadyButton({ onClick, isOff = false, ...rest }) {
  const button = useRef(/** @type {?HTMLButtonElement} */ (null));
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    let timer = 0;
    const unsettle = () => {
      setSettled(false);
      clearTimeout(timer);
      if (!isOff) timer = setTimeout(() => setSettled(true), SETTLING_MS);
    };
    unsettle();
    const stopWatching = button.current && watchMoves(button.current, unsettle);
    return () => {
      clearTimeout(timer);
      stopWatching?.();
    };
  }, [isOff]);
  const isReady = isSettled && !isOff;
  const click = (/** @type {MouseEvent} */ event) => isReady && event.detail < 2 && onClick();
  return html`<button ref=${button} type="button" aria-disabled=${!isReady} onClick=${click} ...${rest} />`;
}
