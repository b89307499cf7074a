// What a run said to a model, and what it heard back.

/** @import { Message } from '../types.js' */
import { h } from '../dom.js';
import { plain, visible } from '../format.js';

/**
 * Instructions and results are long and seldom the news, so they start folded.
 * @param {Message} message @param {Map<string | undefined, string>} called The tools, by the ids of the calls.
 */
function turn(message, called) {
  const text = visible(message.content);
  const result = `${message.is_error ? 'error' : 'result'} from ${visible(called.get(message.tool_call_id) ?? 'a tool')}`;
  const who = [message.role === 'tool' ? result : message.role, message.model, message.remembered && 'remembered'];
  const isOpen =
    !message.remembered &&
    (message.role === 'assistant' || message.is_error || (message.role === 'user' && text.length < 600));
  return h(
    'details',
    { class: `turn ${message.role} ${message.is_error ? 'bad' : ''}`, open: isOpen },
    h(
      'summary',
      {},
      h('strong', {}, who.filter(Boolean).join(' · ')),
      h('span', { class: 'muted' }, text.slice(0, 200)),
    ),
    text && h('p', {}, text),
    message.tool_calls?.map((call) => h('pre', {}, visible(`${call.name} ${plain(call.arguments)}`))),
  );
}

/** @param {Message[]} messages */
export function transcript(messages) {
  const called = new Map(messages.flatMap((message) => message.tool_calls ?? []).map(({ id, name }) => [id, name]));
  const turns = messages.map((message) => turn(message, called));
  return h('div', { class: 'transcript padded' }, turns);
}
