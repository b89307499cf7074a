import assert from 'node:assert/strict';
import { MARKUP, PHONE, scene, until } from '../harness.js';
import { fakeModel } from '../model.js';

const MARKDOWN = `# The day
*italics*, **bold**, ~~gone~~, R&amp;D and [a link](http://127.0.0.1/away) ![a picture](/away.png)

- [x] done
- [ ] open
  1. nested

| Fruit | Count |
|---|--:|
| Plums | 3 |

> A quote

\`\`\`sh
# a comment
\`\`\`

${MARKUP}
`;

scene('a card is rendered as Markdown, and its HTML stays text', async ({ page, workspace, user }) => {
  const input_schema = { properties: { text: { type: 'string' } } };
  workspace.tool('scribe', { risk: 'write-local', input_schema, query: 'INSERT INTO cards (content) VALUES (:text)' });
  await user.open(`runs/${workspace.tools('run', 'scribe', '--text', MARKDOWN).run_id}`);
  await user.follow('Read the card');
  await user.see(MARKUP, page.locator('.prose'));
  const texts = (/** @type {string} */ selector) => page.locator(`.prose ${selector}`).allTextContents();
  const expected = {
    h3: ['The day'],
    em: ['italics'],
    s: ['gone'],
    'li:has(> :checked)': ['done'],
    'li ol li': ['nested'],
    td: ['Plums', '3'],
    blockquote: ['A quote'],
    pre: ['# a comment\n'],
    ':is(a, img, b)': [],
  };
  for (const [selector, found] of Object.entries(expected)) assert.deepEqual(await texts(selector), found, selector);
  await user.see('R&D and a link (http://127.0.0.1/away) a picture (image: /away.png)');
  await page.locator('.count.cards').waitFor({ state: 'detached' });
});

scene('cards come a page at a time, each once', async ({ page, workspace, user }) => {
  workspace.tool('scribe', {
    risk: 'write-local',
    query: `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 39)
      INSERT INTO cards (card_type, date, content)
      SELECT 'kind' || i, date('2026-03-20', min(23 - i, 0) || ' days'), 'Card ' || i FROM n`,
  });
  workspace.tools('run', 'scribe');
  await user.open('cards');
  const cards = page.locator('.prose');
  const top = () => page.evaluate(() => Math.round(scrollY));
  await until(async () => (await cards.count()) === 20);
  const first = await cards.allTextContents();
  await page.getByRole('link', { name: 'Older cards' }).scrollIntoViewIfNeeded();
  const place = await top();
  await user.follow('Older cards');
  await until(async () => (await cards.count()) === 19);
  assert.equal(new Set([...first, ...(await cards.allTextContents())]).size, 39);
  assert.equal(await top(), 0);
  await user.back();
  await until(async () => place > 0 && (await top()) === place);

  await user.see('39', page.locator('.count.cards'));
  await page.getByLabel('Only unread').check();
  await user.press('Mark as read');
  await user.see('38', page.locator('.count.cards'));
  assert(await user.hasFocus(user.button('Read')));
  await page.getByLabel('Only unread').uncheck();
  await page.getByLabel('Only unread').check();
  await until(async () => (await cards.count()) === 20 && !(await cards.allTextContents()).includes(first[0]));
});

scene('cards are found by date, and an older page that is read says only that', async ({ page, workspace, user }) => {
  workspace.tool('scribe', {
    risk: 'write-local',
    query: `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 21)
      INSERT INTO cards (date, content) SELECT printf('2026-03-%02d', i), 'Card ' || i FROM n`,
  });
  workspace.tools('run', 'scribe');
  const shows = (/** @type {string} */ texts) =>
    until(async () => (await page.locator('.prose').allTextContents()).join() === texts);
  await user.open('cards?unread=true');
  await user.follow('Older cards');
  await shows('Card 1');
  await user.press('Mark as read');
  await user.see('20 cards unread');
  await user.reload();
  await user.see('No older unread cards');

  await page.getByLabel('Only unread').uncheck();
  await page.getByLabel('Cards of the day').fill('2026-03-03');
  await shows('Card 3');
  await user.follow('Earlier cards');
  await shows('Card 2,Card 1');
  await page.getByLabel('Cards of the day').fill('2026-02-03');
  await user.see(/No cards for .*February/);
});

scene("every section fits a phone, and shows a model's text as text", async ({ page, workspace, user }) => {
  workspace.tools('init');
  const model = await fakeModel({ calls: [['write-card', { content: MARKUP }]] }, { say: MARKUP });
  workspace.write('tools.yaml', model.settings);
  workspace.tools('note', 'add', MARKUP);
  await page.setViewportSize(PHONE);
  await user.open('tools/process-day');
  await page.fill('[name=date]', '2026-03-25');
  await user.press('Run');
  await page.locator('h1 [data-status=completed]').waitFor();
  const visit = async (/** @type {string} */ link, /** @type {string} */ landmark) => {
    await user.follow(link);
    await page.locator(landmark).first().waitFor();
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${link} is too wide`);
    assert.equal(await page.locator('main :is(img, b)').count(), 0);
  };
  await visit('Status', '.concerns li');
  await visit('Tools', '.tile');
  await visit('Reflect on the day', '.graph a:has-text("nightly-reflection")');
  await visit('Triggers', '.listing li');
  await visit('Approvals', '.empty');
  await visit('History', '[data-date="2026-03-25"][data-status=completed]');
  await visit('Reflect on the day', `.turn.assistant p:text-is("${MARKUP}")`);
  await user.see('result from write-card');
  await visit('Read the card', `.prose p:text-is("${MARKUP}")`);
});
