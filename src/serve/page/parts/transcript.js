// What a run said to a model, and what it heard back.

/** @import { Message } from '../types.js' */
import { dotted, plain, visible } from '../format.js';
import { html, useState } from '../ui.js';

/** Instructions and results are long and seldom the news, so they start folded. @param {Message} message */
function startsOpen({ role, content, is_error, remembered }) {
  return !remembered && Boolean(role === 'assistant' || is_error || (role === 'user' && content.length < 600));
}

/** @param {{message: Message, from?: string}} props `from` is the tool that a result came from. */
function Turn({ message, from = 'a tool' }) {
  const [isOpen, setOpen] = useState(() => startsOpen(message));
  const text = visible(message.content);
  const who = message.role === 'tool' ? `${message.is_error ? 'error' : 'result'} from ${visible(from)}` : message.role;
  const toggle = (/** @type {ToggleEvent} */ event) => setOpen(event.newState === 'open');
  return html`<details class="turn ${message.role} ${message.is_error ? 'bad' : ''}" open=${isOpen} onToggle=${toggle}>
    <summary>
      <strong>${dotted(who, message.model, message.remembered && 'remembered')}</strong>
      <span class="muted">${text.slice(0, 200)}</span>
    </summary>
    ${text && html`<p>${text}</p>`}
    ${message.tool_calls?.map((call) => html`<pre>${visible(`${call.name} ${plain(call.arguments)}`)}</pre>`)}
  </details>`;
}

/** @param {Message[]} messages */
export function transcript(messages) {
  const called = new Map(messages.flatMap((message) => message.tool_calls ?? []).map(({ id, name }) => [id, name]));
  const turn = (/** @type {Message} */ message) =>
    html`<${Turn} message=${message} from=${called.get(message.tool_call_id ?? '')} />`;
  return html`<div class="transcript padded">${messages.map(turn)}</div>`;
}
