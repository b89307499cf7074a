import assert from 'node:assert/strict';
import { scene, until, waitingFor } from '../harness.js';

scene('the page opens on what needs attention', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { risk: 'destructive-local', command: ['true'] });
  workspace.tool('slow', { script: waitingFor('done') });
  await user.open();
  await user.see('All is well');
  await workspace.start('slow');
  await user.see('slow', page.getByLabel('Now'));
  workspace.tools('run', 'wipe');
  workspace.write('tools.d/odd.yaml', 'qurey: SELECT 1');
  await user.see('2 things need attention');
  await user.see('tools.d/odd.yaml:1');
  await user.follow('Decide');
  await user.press('Approve');
  await user.follow('Status');
  await user.see('1 thing needs attention');
});

scene('Triggers tells what keeps each from firing', async ({ page, workspace, user }) => {
  workspace.write('tools.yaml', 'timezone: Asia/Tokyo');
  for (const name of ['kept', 'lost']) workspace.tool(name, { command: ['true'] });
  workspace.trigger('a-yearly', { cron: '0 0 1 1 *', invokes: 'kept' });
  workspace.trigger('b-monthly', { cron: '0 0 1 * *', invokes: 'lost' });
  workspace.trigger('c-daily', { cron: '0 9 * * *', invokes: 'kept' });
  const row = (/** @type {string} */ name) => page.locator(`[data-trigger=${name}]`);
  await user.open('triggers');
  await user.see('No scheduler is running');
  await user.see('Times are in Asia/Tokyo');
  assert.doesNotMatch(await page.innerText('main'), /Next /);
  assert.deepEqual(await page.locator('[data-trigger] strong').allTextContents(), ['c-daily', 'b-monthly', 'a-yearly']);

  await workspace.stop();
  await workspace.serve('--daemon');
  await user.see(/Next .*26.*09:00/, row('c-daily'));
  await user.miss('No scheduler is running');
  workspace.remove('tools.d/lost.yaml');
  await user.see('there is no tool named lost', row('b-monthly'));
  assert.doesNotMatch(await row('b-monthly').innerText(), /Next /);
  workspace.write('triggers.d/a-yearly.yaml', 'cron: never\ninvokes: kept');
  await user.see('triggers.d/a-yearly.yaml:1', row('a-yearly'));
  workspace.write('triggers.d/unborn.yaml', 'cron: [');
  await user.see('triggers.d/unborn.yaml', page.getByLabel('Files with errors'));
});

scene('the schedules are paused and resumed, and a trigger is fired by hand', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { risk: 'destructive-local', scope_keys: ['what'], command: ['touch', '{{ what }}'] });
  workspace.trigger('nightly', { cron: '0 3 * * *', invokes: 'wipe', scope: { what: 'wiped' }, approve: ['wipe'] });
  workspace.trigger('on-file', { watch: 'inbox/*', invokes: 'wipe', scope: { what: '{{ event.name }}' } });
  await workspace.serve('--daemon');
  await user.open('triggers');
  await page.getByText('Pause all schedules').click();
  await page.getByLabel('How long').selectOption('4h');
  await page.getByLabel('Reason for pausing').fill('new disk');
  await user.press('Pause');
  await user.see(/All schedules are paused until .*16:0.*: new disk/);
  await user.see(/^Next .*26.*03:00/);
  assert.equal(workspace.tools('status').paused.reason, 'new disk');

  assert.equal(await page.getByRole('button', { name: 'Run now' }).count(), 1);
  await user.press('Run now');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert(workspace.has('wiped') && workspace.tools('history')[0].trigger_name === 'nightly');

  await user.follow('Status');
  await user.see('Paused, and nothing else needs attention');
  await user.press('Resume');
  await user.see('nightly', page.getByLabel('Next'));
  await user.miss('are paused');
});

scene('Status gives the same account as the command, and gives up a missed day', async ({ page, workspace, user }) => {
  workspace.tool('archive', { scope_keys: ['date'], lock: { name: 'disk', otherwise: 'skip' }, command: ['true'] });
  workspace.tool('hold', { lock: 'disk', script: waitingFor('done') });
  workspace.tool('off', { enabled: false, command: ['true'] });
  workspace.trigger('nightly', { cron: '0 3 * * *', invokes: 'archive', scope: { date: 'yesterday' } });
  workspace.trigger('idle', { cron: '0 4 * * *', invokes: 'off' });
  await workspace.serve('--daemon');
  await workspace.start('hold');
  await user.open();
  await user.see('hold', page.getByLabel('Now'));
  workspace.tools('backfill', 'archive', '--trigger', 'nightly', '--from', 'today');
  workspace.tools('run', 'archive', '--date', 'today', '--at', 'tomorrow 17:00');
  await user.see('1 day not done (2026-03-24): another run had its lock');
  await user.see('the tool off is disabled');
  await user.see(/26.*05:00.*once|26.*17:00.*once/, page.getByLabel('Next'));
  assert.doesNotMatch(await page.getByLabel('Next').innerText(), /idle/);
  await user.press('Give it up');
  await user.see('1 thing needs attention');
  assert.deepEqual(workspace.tools('triggers', 'show', 'nightly').undone_days, []);
  workspace.write('done', '');
});

scene(
  'an interval and a list of schedules are shown in words, with their next runs',
  async ({ page, workspace, user }) => {
    workspace.tool('job', { command: ['true'] });
    workspace.trigger('often', { every: '5h', invokes: 'job' });
    workspace.trigger('twice', { cron: ['0 9 * * 1-5', '30 18 * * 6'], invokes: 'job' });
    await workspace.serve('--daemon');
    await user.open('triggers');
    await user.see(/every 5 ?h/i, page.locator('[data-trigger=often]'));
    await user.see(/09:00.*18:30/, page.locator('[data-trigger=twice]'));
    await user.see(/Next .*26.*09:00/, page.locator('[data-trigger=twice]'));
  },
);

scene('work that a pause holds is a warning, until the pause ends', async ({ page, workspace, user }) => {
  workspace.tool('job', { command: ['touch', 'done'] });
  workspace.trigger('nightly', { cron: '0 3 * * *', invokes: 'job' });
  workspace.toolsAt('2026-03-24T02:00:00Z', 'pause');
  workspace.toolsAt('2026-03-24T02:00:00Z', 'tick');
  await workspace.serve('--daemon');
  await user.open();
  const concerns = page.locator('.concerns');
  await user.see('held', concerns.locator('.tag.warn'));
  assert.equal(await concerns.getByRole('link').count(), 0);
  await user.press('Resume');
  await user.see('All is well');
  await until(() => workspace.has('done'));
});
