// From a tool's input schema to the fields of a form, and from what was typed back to JSON.
// The server checks the values; this only gives them their types.

/** @import { Json, ToolDetail } from '../types.js' */
import { plain } from '../format.js';

/**
 * @typedef {object} Control
 * @property {'choice' | 'date' | 'number' | 'line' | 'lines'} kind
 * @property {(text: string) => string} toJson As JSON text, so that a long number keeps its digits.
 * @property {unknown[]} [choices]
 * @property {string} [advice]
 * @typedef {Control & {name: string, description?: string, usual?: string, isRequired: boolean}} Field
 */

/** The one type that a schema allows besides null, if there is only one. @param {Json} schema @returns {Json} */
function simplify(schema) {
  const others = (schema.anyOf ?? schema.oneOf ?? []).filter((/** @type {Json} */ other) => other.type !== 'null');
  const merged = others.length === 1 ? { ...others[0], ...schema } : schema;
  const types = [merged.type ?? []].flat().filter((type) => type !== 'null');
  return { ...merged, type: types.length === 1 ? types[0] : undefined };
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const quoted = (/** @type {string} */ text) => JSON.stringify(text);
const jsonOrText = (/** @type {string} */ text) => (isJson(text) ? text : quoted(text));

/** People write `007`, `+1` and `.5`, which JSON does not. It stays text, so no digit is lost. @param {string} text */
function number(text) {
  const parts = /^(?:\+|(-))?(?=\.?\d)0*(\d*)(?:\.(\d*))?(e[+-]?\d+)?$/i.exec(text.trim());
  if (!parts) return jsonOrText(text);
  const [, sign = '', whole, fraction, exponent = ''] = parts;
  return `${sign}${whole || 0}${fraction ? `.${fraction}` : ''}${exponent}`;
}

/** @param {Json} schema */
const isNumeric = ({ type }) => type === 'integer' || type === 'number';

/** How one line of a list is read. @param {Json} schema That of its items. @returns {(text: string) => string} */
function itemReader(schema) {
  if (isNumeric(schema)) return number;
  if (schema.type === 'string') return quoted;
  return (text) => (schema.enum?.includes(text) ? quoted(text) : jsonOrText(text));
}

/** @param {Json} schema @returns {Control} */
function controlFor(schema) {
  const choices = schema.enum ?? (schema.type === 'boolean' ? [true, false] : undefined);
  // An integer that is too long for JavaScript has arrived as text.
  if (choices)
    return { kind: 'choice', choices, toJson: (text) => (isNumeric(schema) ? text.replaceAll('"', '') : text) };
  if (schema.format === 'date') {
    return { kind: 'date', toJson: quoted, advice: schema.default && `Left empty, it is ${plain(schema.default)}.` };
  }
  if (isNumeric(schema)) return { kind: 'number', toJson: number };
  if (schema.type === 'string') return { kind: 'line', toJson: quoted };
  if (!schema.type) return { kind: 'line', toJson: jsonOrText, advice: 'Text or JSON.' };
  if (schema.type !== 'array') return { kind: 'lines', toJson: jsonOrText, advice: 'As JSON.' };
  const items = simplify(schema.items ?? {});
  const item = itemReader(items);
  const toJson = (/** @type {string} */ text) =>
    text.trim().startsWith('[') && isJson(text) ? text : `[${text.split('\n').filter(Boolean).map(item)}]`;
  return {
    kind: 'lines',
    toJson,
    advice: `One on each line${items.enum ? `, of: ${items.enum.map(plain).join(', ')}` : ''}.`,
  };
}

/** @param {ToolDetail} tool @returns {Field[]} */
export function fieldsOf({ parameters }) {
  return Object.entries(parameters.properties).map(([name, written]) => {
    const schema = simplify(written);
    const usual = schema.default == null ? undefined : plain(schema.default);
    const isRequired = Boolean(parameters.required?.includes(name));
    return { name, description: schema.description, usual, isRequired, ...controlFor(schema) };
  });
}

/** @param {Field[]} fields @param {Map<string, string>} typed @param {string} others A JSON object. */
export function inputOf(fields, typed, others) {
  const pairs = fields.map(({ name, toJson }) => typed.get(name) && `${quoted(name)}:${toJson(typed.get(name) ?? '')}`);
  return `{${[others.slice(1, -1).trim(), ...pairs].filter(Boolean)}}`;
}
