// A run form, made from a tool's input schema. The server checks the values; this only gives them their types.

/** @import { Json, ToolDetail } from '../types.js' */
import { ApiError, post } from '../api.js';
import { fill, h } from '../dom.js';
import { plain } from '../format.js';
import { failure } from './basics.js';

/**
 * @typedef {object} Control
 * @property {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} element
 * @property {(text: string) => string} toJson As JSON text, so that a long number keeps its digits.
 * @property {string} [advice]
 */

/** The one type that a schema allows besides null, if there is only one. @param {Json} schema @returns {Json} */
function simplify(schema) {
  const others = (schema.anyOf ?? schema.oneOf ?? []).filter((/** @type {Json} */ other) => other.type !== 'null');
  const merged = others.length === 1 ? { ...others[0], ...schema } : schema;
  const types = [merged.type ?? []].flat().filter((type) => type !== 'null');
  return { ...merged, type: types.length === 1 ? types[0] : undefined };
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const quoted = (/** @type {string} */ text) => JSON.stringify(text);
const jsonOrText = (/** @type {string} */ text) => (isJson(text) ? text : quoted(text));

/** @param {Json} schema @returns {Control} */
function controlFor(schema) {
  const placeholder = schema.default == null ? undefined : plain(schema.default);
  const choices = schema.enum ?? (schema.type === 'boolean' ? [true, false] : undefined);
  if (choices) {
    const option = (/** @type {unknown} */ choice) => h('option', { value: JSON.stringify(choice) }, plain(choice));
    const unset = h('option', { value: '' }, placeholder ? `${placeholder} (default)` : '');
    return { element: h('select', {}, unset, choices.map(option)), toJson: (text) => text };
  }
  if (schema.format === 'date') {
    const advice = placeholder && `Left empty, it is ${placeholder}.`;
    return { element: h('input', { type: 'date' }), toJson: quoted, advice };
  }
  if (schema.type === 'integer' || schema.type === 'number') {
    const step = schema.type === 'integer' ? 1 : 'any';
    const element = h('input', { type: 'number', step, min: schema.minimum, max: schema.maximum, placeholder });
    return { element, toJson: (text) => (isJson(text) ? text : String(Number(text))) };
  }
  const element = h('textarea', { rows: schema.type === 'string' ? 1 : 2, placeholder, spellcheck: 'false' });
  if (schema.type === 'string') return { element, toJson: quoted };
  if (schema.type !== 'array')
    return { element, toJson: jsonOrText, advice: schema.type ? 'As JSON.' : 'Text or JSON.' };
  const item = simplify(schema.items ?? {}).type === 'string' ? quoted : jsonOrText;
  const toJson = (/** @type {string} */ text) =>
    text.trim().startsWith('[') && isJson(text) ? text : `[${text.split('\n').filter(Boolean).map(item)}]`;
  return { element, toJson, advice: 'One on each line.' };
}

/** @param {string} name @param {Json} schema @param {Control} control @param {boolean} isRequired */
function field(name, schema, { element, advice }, isRequired) {
  Object.assign(element, { name, required: isRequired });
  const help = [schema.description, advice].filter(Boolean).join(' ');
  const title = h('span', {}, h('code', {}, name), isRequired && h('span', { class: 'muted' }, ' required'));
  return h('label', { class: 'field' }, title, element, help && h('small', { class: 'muted' }, help));
}

/** @param {ToolDetail} tool */
export function runForm(tool) {
  const required = tool.parameters.required ?? [];
  const inputs = Object.entries(tool.parameters.properties).map(([name, written]) => {
    const schema = simplify(written);
    return { name, schema, control: controlFor(schema) };
  });
  const takesOthers = tool.input_schema && (tool.input_schema.additionalProperties ?? !tool.input_schema.properties);
  const others = h('textarea', { rows: 2, placeholder: '{}', spellcheck: 'false' });
  const [errors, button] = [h('div'), h('button', { class: 'primary', disabled: !tool.enabled }, 'Run')];

  const body = () => {
    const given = inputs.filter(({ control }) => control.element.value !== '');
    const pairs = given.map(({ name, control }) => `${quoted(name)}:${control.toJson(control.element.value)}`);
    const extra = others.value.trim() || '{}';
    if (!extra.startsWith('{') || !isJson(extra)) {
      throw new ApiError(0, { error: { message: 'The other parameters must be a JSON object.' } });
    }
    return `{${[extra.slice(1, -1).trim(), ...pairs].filter(Boolean)}}`;
  };
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    button.disabled = true;
    try {
      location.hash = `#/runs/${(await post(`/tools/${tool.name}/run?wait=false`, body())).run_id}`;
    } catch (error) {
      fill(errors, failure(error));
      button.disabled = false;
    }
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) button.click();
  };
  return h(
    'form',
    { class: 'stack padded', onsubmit, onkeydown },
    inputs.map(({ name, schema, control }) => field(name, schema, control, required.includes(name))),
    takesOthers && h('label', { class: 'field' }, 'Other parameters, as JSON', others),
    errors,
    h(
      'div',
      { class: 'row' },
      button,
      inputs.length === 0 && !takesOthers && h('span', { class: 'muted' }, 'It takes no input.'),
    ),
  );
}
