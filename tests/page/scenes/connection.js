import assert from 'node:assert/strict';
import { scene } from '../harness.js';

scene('the page recovers when the server comes back', async ({ workspace, user }) => {
  workspace.tool('greet', { description: 'Says hello.', command: ['true'] });
  await user.open('approvals');
  await workspace.stop();
  await user.see('Reconnecting…');
  await user.follow('Tools');
  await user.see('cannot be reached');
  await workspace.serve();
  await user.see('Says hello.');
  await user.see(/^Live$/);
  await user.miss('cannot be reached');
});

scene('a token that is wrong, shortened or replaced is called refused', async ({ page, workspace, user }) => {
  await workspace.serve();
  const give = async (/** @type {string} */ token) => {
    await page.getByLabel('Token', { exact: true }).fill(token);
    await user.press('Continue');
  };
  await page.goto(`${workspace.announced.url}/#/approvals`);
  await page.getByLabel('Token', { exact: true }).waitFor();
  assert.doesNotMatch(await page.innerText('main'), /refused/);
  await give('wrong');
  await user.see('That token was refused');
  await give(workspace.announced.token);
  await user.see('Nothing waits for approval');
  await page.evaluate((start) => location.assign(`#token=${start}…`), workspace.announced.token.slice(0, 9));
  await user.see('That token was refused');
  await give(workspace.announced.page);
  await user.see(/^Live$/);

  await workspace.stop();
  workspace.remove('.tools/serve-token');
  await workspace.serve();
  await user.see('That token was refused');
  await give(workspace.announced.token);
  await user.see(/^Live$/);
});
