import assert from 'node:assert/strict';
import { scene, until, waitingFor } from '../harness.js';

scene('a token that may only read is offered no button that would fail', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { risk: 'destructive-local', command: ['true'] });
  workspace.tool('scribe', { risk: 'write-local', query: "INSERT INTO cards (content) VALUES ('Dear diary')" });
  workspace.trigger('nightly', { cron: '0 3 * * *', invokes: 'scribe' });
  const [parked, written] = ['wipe', 'scribe'].map((tool) => workspace.tools('run', tool));
  workspace.tools('pause');
  await user.open();
  await user.signIn(workspace.tools('token', 'create', 'wall', '--scope', 'read').token);
  await user.see('wall: read');
  const landmarks = {
    '': 'All schedules are paused',
    tools: '2 tools',
    'tools/wipe': 'This token may not run it',
    'tools/wipe/source': 'this token may not edit',
    triggers: 'Not fired yet',
    approvals: 'This token may not decide',
    [`runs/${parked.run_id}`]: 'This token may not decide',
    [`cards?card=${written.card_id}`]: 'Dear diary',
  };
  for (const [path, landmark] of Object.entries(landmarks)) {
    await user.visit(path);
    await user.see(landmark);
    assert.deepEqual(await page.locator('main button:not(.calendar *), main [role=alert]').allInnerTexts(), [], path);
    assert.doesNotMatch(await page.innerText('main'), /New t|Run a tool|^Edit$|^Decide$/m, path);
  }
});

scene('a token is offered its own tools and runs, until it is revoked', async ({ page, workspace, user }) => {
  for (const name of ['mine', 'other']) workspace.tool(name, { script: waitingFor('done') });
  workspace.tool('wipe', { risk: 'destructive-local', command: ['touch', 'wiped'] });
  workspace.tool('burn', { risk: 'destructive-local', command: ['true'] });
  for (const tool of ['wipe', 'burn']) workspace.tools('run', tool);
  await user.open();
  await user.press('Sign out');
  await user.signIn(workspace.tools('token', 'create', 'blind', '--scope', 'run').token);
  await user.see('That token was refused');
  await user.signIn(
    workspace.tools('token', 'create', 'phone', '--scope', 'read,run,approve', '--only', 'mine,wipe').token,
  );
  await page.getByRole('link', { name: 'Decide' }).waitFor();
  await user.see('This token sees only mine, wipe.');
  assert.doesNotMatch(await page.innerText('main'), /burn/);
  await user.follow('Approvals');
  await user.see('wipe needs approval');
  assert.equal(await page.locator('.approval').count(), 1);
  await user.press('Approve');
  await user.follow('See the run');
  await until(() => workspace.has('wiped'));
  await user.see('approved by token phone');
  assert.equal(await user.button('Run again').count(), 0);

  await user.visit('tools/other');
  await user.see('there is no tool named other');
  await user.visit('tools/mine');
  await user.press('Run');
  await user.see('from token phone');
  await user.press('Cancel');
  await page.locator('h1 [data-status=cancelled]').waitFor();
  workspace.tools('token', 'revoke', 'phone');
  await user.see('That token was refused');
});

scene('a server with limits offers the main token no button that would fail', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { risk: 'destructive-local', command: ['true'] });
  workspace.tool('scribe', { risk: 'write-local', query: "INSERT INTO cards (content) VALUES ('Dear diary')" });
  workspace.trigger('nightly', { cron: '0 3 * * *', invokes: 'scribe' });
  const [parked, written] = ['wipe', 'scribe'].map((tool) => workspace.tools('run', tool));
  await workspace.serveWith('--only', 'wipe,scribe', '--max-risk', 'pure');
  await user.open();
  const landmarks = {
    '': 'This server shows only wipe, scribe.',
    triggers: 'Not fired yet',
    [`runs/${parked.run_id}`]: 'may not decide',
    [`runs/${written.run_id}`]: 'Read the card',
    [`cards?card=${written.card_id}`]: 'Dear diary',
  };
  for (const [path, landmark] of Object.entries(landmarks)) {
    await user.visit(path);
    await user.see(landmark);
    assert.doesNotMatch(
      await page.innerText('main'),
      /^(Decide|Approve|Run now|Run again|Mark as read|Pause.*)$/m,
      path,
    );
    assert.equal(await page.getByRole('alert').count(), 0, path);
  }
});
