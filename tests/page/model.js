// A model on loopback that gives set replies, in OpenAI's protocol.

import { once } from 'node:events';
import { createServer } from 'node:http';

/** @typedef {{say?: string, calls?: [name: string, input: object][]}} Reply */

/** @param {Reply} reply */
function choice({ say, calls }) {
  const tool_calls = calls?.map(([name, input], index) => ({
    id: `call${index}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(input) },
  }));
  return {
    finish_reason: calls ? 'tool_calls' : 'stop',
    message: { role: 'assistant', content: say ?? null, tool_calls },
  };
}

/** Gives the settings that choose it, and the bodies of the requests as they come. @param {Reply[]} replies */
export async function fakeModel(...replies) {
  /** @type {string[]} */
  const requests = [];
  const server = createServer(async (request, response) => {
    let body = '';
    for await (const piece of request) body += piece;
    const reply = replies[requests.push(body) - 1];
    const usage = { prompt_tokens: 1000, completion_tokens: 100 };
    response.setHeader('Content-Type', 'application/json').end(JSON.stringify({ choices: [choice(reply)], usage }));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  const settings = `model: fake/tiny\nproviders:\n  fake: {api: openai, base_url: "http://127.0.0.1:${port}/v1"}\n`;
  return { settings, requests };
}
