import assert from 'node:assert/strict';
import { scene, until } from '../harness.js';

const EDITOR = 'textarea[aria-label=Definition]';

scene('a definition is edited with its problems shown', async ({ page, workspace, user }) => {
  workspace.write('tools.d/sum.yaml', 'query: SELECT 1\n');
  await user.open('tools/sum');
  await user.follow('Edit');
  await page.fill(EDITOR, 'description: x\nqurey: SELECT 2\n');
  await user.see('did you mean `query`?');
  await user.press('Save');
  await user.see('was not saved');
  await page.fill(EDITOR, '# Mended.\ndescription: Adds up.\nquery: SELECT 2\n');
  await user.miss('was not saved');
  await user.press('Save');
  await user.button('Run').waitFor();
  assert.equal(workspace.read('tools.d/sum.yaml'), '# Mended.\ndescription: Adds up.\nquery: SELECT 2\n');

  await user.follow('Triggers');
  await user.follow('New trigger');
  await page.fill(EDITOR, 'name: hourly\ncron: "0 * * * *"\ninvokes: sum\n');
  await user.press('Save');
  await user.see('Not fired yet');
  await user.follow('Tools');
  await user.see('1 tool and 1 trigger');
  workspace.write('tools.d/late.yaml', 'query: SELECT 3');
  await user.see('2 tools and 1 trigger');

  workspace.write('tools.d/odd.yaml', 'name: templates\nqurey: SELECT 4');
  await page.getByRole('button', { name: 'tools.d/odd.yaml' }).first().click();
  await page.fill(EDITOR, 'name: templates\ndescription: Like a route.\nquery: SELECT 4');
  await user.press('Save');
  await user.button('Run').waitFor();
  await user.see('Like a route.');
});

scene('a file that changed on disk is compared, and either is kept', async ({ page, workspace, user }) => {
  const text = (/** @type {string} */ whose) => `description: ${whose}\nquery: SELECT 1\n`;
  const clash = async (/** @type {string} */ mine, /** @type {string} */ theirs) => {
    await page.fill(EDITOR, text(mine));
    workspace.write('tools.d/sum.yaml', text(theirs));
    await user.press('Save');
    await user.see(`description: ${theirs}`, page.locator('.comparison del'));
    assert.deepEqual(await page.locator('.comparison ins').allTextContents(), [`description: ${mine}`]);
    assert.equal(await page.inputValue(EDITOR), text(mine));
    assert.equal(workspace.read('tools.d/sum.yaml'), text(theirs));
  };
  workspace.write('tools.d/sum.yaml', text('first'));
  await user.open('tools/sum/source');
  await clash('mine', 'theirs');
  await user.press("Keep the file's");
  await user.miss('changed on disk');
  assert.equal(await page.inputValue(EDITOR), text('theirs'));

  await clash('mine again', 'theirs again');
  await user.press('Keep mine');
  await until(() => workspace.read('tools.d/sum.yaml') === text('mine again'));
});

scene('a file that is deleted while it is being edited can be saved anew', async ({ page, workspace, user }) => {
  const text = 'description: Mine.\nquery: SELECT 2\n';
  workspace.write('tools.d/sum.yaml', 'query: SELECT 1\n');
  await user.open('tools/sum/source');
  await page.fill(EDITOR, text);
  workspace.remove('tools.d/sum.yaml');
  await user.see('deleted on disk');
  await user.follow('Tools');
  await user.see('0 tools');
  await user.back();
  assert.equal(await page.inputValue(EDITOR), text);
  await user.see('no problems');
  await user.press('Save anew');
  await user.button('Run').waitFor();
  assert.equal(workspace.read('tools.d/sum.yaml'), text);
});

scene('the page of a tool that has never been right leads to its file', async ({ page, workspace, user }) => {
  workspace.write('tools.d/sum.yaml', 'qurey: SELECT 1\n');
  await user.open('tools/sum');
  await user.see('unknown field');
  await user.follow('Edit');
  assert.equal(await page.inputValue(EDITOR), 'qurey: SELECT 1\n');
});
