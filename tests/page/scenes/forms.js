import assert from 'node:assert/strict';
import { MARKUP, scene, until } from '../harness.js';

const POST = {
  command: ['true'],
  input_schema: {
    required: ['title'],
    properties: {
      title: { type: 'string', minLength: 3 },
      count: { type: 'integer' },
      day: { type: 'string', format: 'date' },
      draft: { type: 'boolean' },
      size: { enum: ['small', 'large'], default: 'small' },
      tags: { type: 'array', items: { type: 'string' } },
      widths: { type: 'array', items: { type: 'integer' } },
    },
  },
};

scene('each value of a form reaches the tool with its type', async ({ page, workspace, user }) => {
  workspace.tool('post', POST);
  await user.open('tools');
  await user.follow('post');
  const values = { title: MARKUP, count: '04', day: '2026-03-01', tags: '1\nb c' };
  for (const [name, value] of Object.entries(values)) await page.fill(`[name=${name}]`, value);
  await page.selectOption('[name=draft]', 'false');
  await user.press('Run');
  await page.locator('h1 [data-status=completed]').waitFor();
  await user.see(MARKUP);
  const input = { title: MARKUP, count: 4, day: '2026-03-01', draft: false, size: 'small', tags: ['1', 'b c'] };
  assert.deepEqual(workspace.tools('history')[0].scope, input);
});

scene('each fault shows at its field, and the first gets the focus', async ({ page, workspace, user }) => {
  workspace.tool('post', POST);
  await page.setViewportSize({ width: 1000, height: 420 });
  await user.open('tools/post');
  const field = (/** @type {string} */ name) => page.locator(`.field:has([name=${name}])`);
  await page.fill('[name=count]', 'many');
  await user.press('Run');
  await user.see('A value is required', field('title'));
  await user.see('"many" is not', field('count'));

  await page.fill('[name=count]', '');
  await page.fill('[name=title]', 'ab');
  await page.fill('[name=widths]', '1\nwide');
  await user.press('Run');
  await user.see('shorter than 3', field('title'));
  await user.see('Item 2: "wide" is not', field('widths'));
  await until(() => user.hasFocus(page.locator('[name=title]')));
  const header = await page.locator('.top').boundingBox();
  const first = await field('title').boundingBox();
  assert(header && first && first.y >= header.height);
  assert.equal(await page.locator('.fault, .notice').count(), 2);
  await page.keyboard.type('c');
  await user.miss('shorter than 3');
});

scene('Enter submits, and Back finds the values', async ({ page, workspace, user }) => {
  workspace.tool('post', POST);
  await user.open('tools/post');
  await page.fill('[name=tags]', 'a');
  await page.keyboard.press('Enter');
  await page.keyboard.type('b');
  await page.fill('[name=title]', 'hello');
  await page.keyboard.press('Enter');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert.deepEqual(workspace.tools('history')[0].scope, { title: 'hello', size: 'small', tags: ['a', 'b'] });

  await user.back();
  assert.equal(await page.inputValue('[name=title]'), 'hello');
  await page.focus('[name=title]');
  for (const key of ['End', 'Shift+Enter', 'x', 'Enter', 'y', 'Control+Enter']) await page.keyboard.press(key);
  await page.locator('h1 [data-status=completed]').waitFor();
  assert.equal(workspace.tools('history')[0].scope.title, 'hello\nx\ny');
});

scene('texts that look like numbers, and long numbers, arrive as they are', async ({ page, workspace, user }) => {
  workspace.write(
    'tools.d/pick.yaml',
    `input_schema:
      properties:
        codes: {type: array, items: {enum: ["1", "2"]}}
        id: {type: integer}
        ids: {type: array, items: {type: integer}}
        one: {type: integer, enum: [9007199254740995]}
        part: {type: number}
script: echo "$ARG_CODES $ARG_ID $ARG_IDS $ARG_ONE $ARG_PART" > got`,
  );
  await user.open('tools/pick');
  const values = { codes: '1\n2', id: '09007199254740993', ids: '+09007199254740993\n00', part: '-.50' };
  for (const [name, value] of Object.entries(values)) await page.fill(`[name=${name}]`, value);
  await page.selectOption('[name=one]', { label: '9007199254740995' });
  await user.press('Run');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert.equal(workspace.read('got'), '["1","2"] 9007199254740993 [9007199254740993,0] 9007199254740995 -0.5\n');
});

scene('the short form `params` makes a form too', async ({ page, workspace, user }) => {
  workspace.tool('greet', { params: { who: 'world', times: 2 }, command: ['echo', '{{ who }} {{ times + 1 }}'] });
  await user.open('tools/greet');
  await page.fill('[name=who]', '007');
  await user.press('Run');
  await user.see('007 3');
});
