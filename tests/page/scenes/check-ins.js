import assert from 'node:assert/strict';
import { PHONE, scene, until, waitingFor } from '../harness.js';

const SECRET = 'a-long-enough-secret-for-pings';

scene('a job that checks in is shown, and is not offered to be run', async ({ page, workspace, user }) => {
  workspace.write('.env', `PING=${SECRET}`);
  workspace.trigger('borg', { check_in: 'PING', cron: '0 3 * * *', expect_success_within: '1h' });
  await workspace.serve('--daemon');
  const ping = async (/** @type {string} */ path, body = '') => {
    const answer = await fetch(`${workspace.announced.url}/ping/${SECRET}/borg${path}`, { method: 'POST', body });
    assert(answer.ok);
  };
  const row = page.locator('[data-trigger=borg]');
  await page.setViewportSize(PHONE);
  await user.open();
  await user.see('checks in at 03:00', row);
  await user.see('No check-in yet', row);
  await ping('/start');
  await user.see('borg', page.getByLabel('Now'));
  await ping('', 'archive made');
  await ping('/2', 'repository is locked');
  await user.see('1 thing needs attention');
  await row.locator('.sparkline .failure').click();
  await user.see('repository is locked', page.getByLabel('What changed'));
  assert.equal(await user.button('Run again').count(), 0);

  await user.follow('borg');
  await user.see('It is not started from here');
  await user.see('2 runs · 1 failure');
  await ping('');
  await user.see('3 runs · 1 failure');
  // Only the first had a start, and so a time.
  assert.equal((await page.locator('.plot polyline').getAttribute('points'))?.split(' ').length, 1);
  assert.equal(await page.locator('main :is(form, [role=alert])').count(), 0);
  await user.follow('Triggers');
  await user.see(/Expected .*26.*03:00/, row);
  assert.equal(await user.button('Run now').count(), 0);
});

scene('the runs of `tools exec` have a page, and a name with no runs has none', async ({ page, workspace, user }) => {
  workspace.tools('exec', '--name', 'sweep', '--', 'true');
  await user.open('tools/sweep');
  await user.see('a name that no tool has');
  await user.see(/^1 run · median/);
  await user.follow('History');
  await page.getByLabel('Every tool').selectOption('sweep');
  await until(() => page.url().includes('tool=sweep'));
  await user.visit('tools/other');
  await user.see('there is no tool named other');
});

scene('a run that takes far longer than usual is called slow', async ({ page, workspace, user }) => {
  workspace.tool('job', { script: `test ! -e hang || { touch begun; ${waitingFor('done')}; }` });
  workspace.trigger('nightly', { cron: '0 3 1 1 *', invokes: 'job', catch_up: 'none' });
  for (const day of [20, 21, 22, 23, 24]) workspace.toolsAt(`2026-03-${day}T08:00:00Z`, 'triggers', 'fire', 'nightly');
  workspace.write('hang');
  const { run_id } = workspace.toolsAt('2026-03-25T11:00:00Z', 'triggers', 'fire', 'nightly', '--detach');
  await until(() => workspace.has('begun'));
  await workspace.serve('--daemon');
  await user.open();
  await user.see('usually takes', page.locator('.concerns'));
  await user.see('slow', page.getByLabel('Now'));
  await user.see('slow', page.locator('[data-trigger=nightly]'));
  await user.follow('See the run');
  await user.see(`run ${run_id.slice(0, 8)}`);
  workspace.write('done');
  await page.locator('h1 [data-status=completed]').waitFor();
  await user.follow('Status');
  await user.see('All is well');
});

scene(
  'a job that is no tool has its times and days, and no button that would run it',
  async ({ page, workspace, user }) => {
    workspace.trigger('dump', { check_in: true, cron: '0 3 * * *' });
    await user.open('triggers');
    const row = page.locator('[data-trigger=dump]');
    await user.see('No check-in yet', row);
    assert.equal(await row.getByRole('button').count(), 0);
    const { run_id } = workspace.tools('exec', '--name', 'dump', '--', 'false');
    await row.locator('a[href="#/tools/dump"]').click();
    await user.see('1 run · 1 failure');
    assert.equal(await page.locator('main form, [role=alert]').count(), 0);
    await page.locator('.plot .failure').click();
    await user.see(`run ${run_id.slice(0, 8)}`);
    assert.equal(await page.getByRole('button', { name: 'Run again' }).count(), 0);
    await user.visit('tools/nothing');
    await user.see('nothing', page.getByRole('alert'));
  },
);

scene("a token's --only takes in the jobs that it matches, and no others", async ({ page, workspace, user }) => {
  workspace.tool('db-vacuum', { command: ['true'] });
  for (const name of ['db-dump', 'payroll']) {
    workspace.trigger(name, { check_in: true });
    workspace.tools('exec', '--name', name, '--', 'true');
  }
  await user.open();
  await user.signIn(workspace.tools('token', 'create', 'wall', '--scope', 'read', '--only', 'db-*').token);
  await user.see('This token sees only db-*');
  await user.see('completed', page.locator('[data-trigger=db-dump]'));
  assert.doesNotMatch(await page.innerText('main'), /payroll/);
  await user.visit('tools/db-dump');
  await user.see(/^1 run · median/);
  await page.locator('[data-date="2026-03-25"][data-status=completed]').waitFor();
  await user.visit('tools/payroll');
  await user.see('there is no tool named payroll');
});
