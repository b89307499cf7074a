import assert from 'node:assert/strict';
import { scene } from '../harness.js';

scene('the page recovers when the server comes back', async ({ workspace, user }) => {
  workspace.tool('greet', { description: 'Says hello.', command: ['true'] });
  await user.open('approvals');
  await workspace.stop();
  await user.see(/^Not answering$/);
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
  await user.press('Sign out');
  await user.signIn(`${workspace.announced.token.slice(0, 9)}…`);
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

scene('a server that is suspended is not called live', async ({ workspace, user }) => {
  await user.open();
  workspace.signal('SIGSTOP');
  await user.see(/^Not answering$/);
  await user.see('this may be out of date');
  workspace.signal('SIGCONT');
  await user.see(/^Live$/);
  await user.miss('this may be out of date');
});

scene("a button's error goes when the server comes back", async ({ workspace, user }) => {
  workspace.tool('greet', { command: ['true'] });
  await user.open('tools/greet');
  await user.see('It has not run yet');
  await workspace.stop();
  await user.press('Run');
  await user.see('cannot be reached');
  await workspace.serve();
  await user.miss('cannot be reached');
  assert.deepEqual(workspace.tools('history'), []);
});

scene('an old link signs nobody out, and Sign out does', async ({ page, workspace, user }) => {
  workspace.tool('greet', { scope_keys: ['word'], command: ['true'] });
  await user.open('tools/greet');
  await page.fill('[name=word]', 'a secret');
  await user.signIn('of-last-year');
  await user.see('You are still signed in');
  await user.follow('Tools');
  await user.see('1 tool and');
  await user.miss('You are still signed in');

  await user.press('Sign out');
  await page.getByLabel('Token', { exact: true }).waitFor();
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  assert.equal(await page.title(), 'tools');
  await user.open('tools/greet');
  assert.equal(await page.inputValue('[name=word]'), '');
});
