// A tool's run form.

/** @import { Fault, ToolDetail } from '../types.js' */
/** @import { Field } from './input.js' */
import { go } from '../address.js';
import { ApiError, onSignOut, post } from '../api.js';
import { plain, sentence, visible } from '../format.js';
import { html, useId, useLayoutEffect, useRef, useState } from '../ui.js';
import { useWork } from './action.js';
import { failure, notice } from './basics.js';
import { fieldsOf, inputOf, isJson } from './input.js';

/** For a tool that takes more than it names. No parameter has an empty name. @type {Field} */
const OTHERS = { name: '', kind: 'lines', toJson: String, usual: '{}', isRequired: false, advice: 'As a JSON object.' };

/** By tool, so that going back finds them. They may be secrets, so only in memory. @type {Map<string, Map<string, string>>} */
const remembered = new Map();
onSignOut(() => remembered.clear());

/** What has been typed into a tool's form. @param {string} tool */
export function useTyped(tool) {
  const [values, setValues] = useState(() => remembered.get(tool) ?? new Map());
  /** @param {string} name @param {string} text */
  const set = (name, text) => {
    const next = new Map(remembered.get(tool)).set(name, text);
    remembered.set(tool, next);
    setValues(next);
  };
  return { values, set };
}

/** Enter submits a field of one line. Shift+Enter starts a second, after which it takes Ctrl+Enter. */
function submitOnEnter(/** @type {KeyboardEvent & {target: HTMLTextAreaElement}} */ event) {
  const isOneLine = event.target.rows === 1 && !event.shiftKey;
  if (event.key !== 'Enter' || event.isComposing || !(isOneLine || event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}

/** @param {Field} field @param {string} value @param {object} shared */
function control({ kind, choices, usual }, value, shared) {
  if (kind === 'date') return html`<input type="date" ...${shared} />`;
  // A field of type number would drop what it cannot read, in silence.
  if (kind === 'number') return html`<input class="number" placeholder=${usual} autocomplete="off" ...${shared} />`;
  if (kind === 'choice') {
    return html`<select ...${shared}>
      <option value="">${usual && `${usual} (default)`}</option>
      ${choices?.map((choice) => html`<option value=${JSON.stringify(choice)}>${plain(choice)}</option>`)}
    </select>`;
  }
  const rows = Math.max(kind === 'line' ? 1 : 2, value.split('\n').length);
  return html`<textarea rows=${rows} placeholder=${usual} spellcheck=${false} autocapitalize="off" ...${shared} />`;
}

/** @param {Fault} fault */
function inWords({ path, message }) {
  const place = path.slice(1).map((key) => (/^\d+$/.test(key) ? `item ${Number(key) + 1}` : key));
  return visible(sentence([...place, message].join(': ')));
}

/** @param {{field: Field, value: string, faults: Fault[], onType: (text: string) => void}} props */
function FormField({ field, value, faults, onType }) {
  const id = useId();
  const help = [field.description, field.advice].filter(Boolean).join(' ');
  const shared = {
    id,
    value,
    name: field.name,
    required: field.isRequired,
    'aria-invalid': faults.length > 0,
    'aria-describedby': `${id}-more`,
    onInput: (/** @type {{target: HTMLInputElement}} */ event) => onType(event.target.value),
  };
  const addLine = () => {
    onType(`${value}\n`);
    document.getElementById(id)?.focus();
  };
  return html`<div class="field">
    <div class="row">
      <label for=${id}>${field === OTHERS ? 'Other parameters' : html`<code>${field.name}</code>`}</label>
      ${field.isRequired && html`<span class="muted">required</span>`}
      ${field.kind === 'line' && value && html`<button type="button" class="link add-line" onClick=${addLine}>Add a line</button>`}
    </div>
    ${control(field, value, shared)}
    <div id="${id}-more">
      ${faults.map((fault) => html`<p class="fault">${inWords(fault)}</p>`)}
      ${help && html`<small class="muted">${help}</small>`}
    </div>
  </div>`;
}

/** What cannot even be sent. @param {HTMLFormElement} form @param {string} others @returns {Fault[]} */
function unreadable(form, others) {
  const halfTyped = [...form.querySelectorAll('input')].filter((input) => input.validity.badInput);
  const faults = halfTyped.map(({ name }) => ({ path: [name], message: 'this is not a whole date' }));
  const isObject = others.startsWith('{') && isJson(others);
  return isObject ? faults : [...faults, { path: [OTHERS.name], message: 'this is not a JSON object' }];
}

/** @param {{tool: ToolDetail, typed: ReturnType<typeof useTyped>}} props */
export function RunForm({ tool, typed }) {
  const work = useWork();
  const form = useRef(/** @type {?HTMLFormElement} */ (null));
  const named = fieldsOf(tool);
  const takesOthers = tool.input_schema && (tool.input_schema.additionalProperties ?? !tool.input_schema.properties);
  const fields = takesOthers ? [...named, OTHERS] : named;
  const [edited, setEdited] = useState(/** @type {string[]} */ ([]));
  useLayoutEffect(() => {
    /** @type {?HTMLElement | undefined} */
    const first = form.current?.querySelector('[aria-invalid="true"]');
    first?.focus({ preventScroll: true });
    first?.closest('.field')?.scrollIntoView({ block: 'nearest' });
  }, [work.error]);

  const run = async () => {
    setEdited([]);
    const others = (takesOthers && typed.values.get(OTHERS.name)?.trim()) || '{}';
    const faults = form.current ? unreadable(form.current, others) : [];
    if (faults.length > 0) throw new ApiError(422, { error: { message: 'The input is not valid.', fields: faults } });
    go(`#/runs/${(await post(`/tools/${tool.name}/run?wait=false`, inputOf(named, typed.values, others))).run_id}`);
  };
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (tool.enabled) work.start(run);
  };
  const faults = work.error instanceof ApiError ? work.error.fields : [];
  const homeless = faults.filter(({ path }) => !fields.some(({ name }) => name === path[0]));
  const show = (/** @type {Field} */ field) => {
    const own = edited.includes(field.name) ? [] : faults.filter(({ path }) => path[0] === field.name);
    const type = (/** @type {string} */ text) => {
      typed.set(field.name, text);
      if (own.length > 0) setEdited([...edited, field.name]);
    };
    const value = typed.values.get(field.name) ?? '';
    return html`<${FormField} key=${field.name} field=${field} value=${value} faults=${own} onType=${type} />`;
  };
  return html`<form ref=${form} class="stack padded" novalidate onSubmit=${submit} onKeyDown=${submitOnEnter}>
    ${fields.map(show)}
    ${faults.length === 0 && failure(work.error)}
    ${homeless.map(({ path, message }) => notice([...path, message].join(': ')))}
    <div class="row">
      <button class="primary" aria-disabled=${work.isBusy || !tool.enabled}>Run</button>
      <span class="muted">${tool.enabled ? fields.length === 0 && 'It takes no input.' : 'It is disabled.'}</span>
    </div>
  </form>`;
}
