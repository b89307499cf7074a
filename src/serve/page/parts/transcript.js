// What a run said to a model, and what it heard back.

/** @import { Message } from '../types.js' */
import { h } from '../dom.js';
import { plain, visible } from '../format.js';

/** Instructions and results are long and seldom the news, so they start folded. @param {Message} message */
function turn(message) {
  const text = visible(message.content);
  const who = [message.role === 'tool' ? 'result' : message.role, message.model, message.remembered && 'remembered'];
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
export const transcript = (messages) => h('div', { class: 'transcript padded' }, messages.map(turn));
