import assert from 'node:assert/strict';
import { PHONE, scene, until } from '../harness.js';

scene('trouble is found in History and on a calendar', async ({ page, workspace, user }) => {
  const input_schema = { properties: { date: { type: 'string', format: 'date' }, work: { type: 'string' } } };
  workspace.tool('job', { timeout: '500ms', input_schema, script: 'eval "$ARG_WORK"' });
  for (const work of ['false', 'sleep 9']) workspace.tools('run', 'job', '--date', '2026-03-20', '--work', work);
  workspace.tools('run', 'job', '--date', '2026-03-21', '--work', 'true');
  workspace.tool('job', { approval: 'confirm', input_schema, command: ['true'] });
  workspace.tools('runs', 'cancel', workspace.tools('run', 'job', '--date', '2026-03-22').run_id);
  const lists = (/** @type {string} */ statuses) =>
    until(async () => (await page.locator('.runs .status').allTextContents()).join() === statuses);
  const day = (/** @type {number} */ date) => page.locator(`[data-date="2026-03-${date}"]`);

  await user.open('runs');
  await user.see('2 ✕', day(25));
  await day(25).click();
  await lists('timed out,failed');
  await page.getByLabel('Every tool').selectOption('job');
  await until(() => page.url().includes('tool=job'));
  await page.getByRole('heading', { name: /^Failures of/ }).waitFor();
  await lists('timed out,failed');
  await user.follow('All of this day');
  await lists('cancelled,completed,timed out,failed');
  await page.getByLabel('Every status').selectOption('failed');
  await lists('timed out,failed');

  await user.visit('tools/job');
  await user.see('2 ✕', day(20));
  assert.equal(await day(22).getAttribute('data-status'), 'cancelled');
  await day(20).click();
  await lists('timed out,failed');
  assert.equal(await page.inputValue('[name=date]'), '2026-03-20');
});

scene('a calendar is one stop for Tab, and the arrow keys move in it', async ({ page, user }) => {
  await user.open('runs');
  await user.button('Next month').focus();
  const moves = {
    Tab: '03-25',
    ArrowLeft: '03-24',
    ArrowUp: '03-17',
    Home: '03-16',
    PageUp: '02-01',
    ArrowDown: '02-08',
  };
  for (const [key, date] of Object.entries(moves)) {
    await page.keyboard.press(key);
    assert(await user.hasFocus(page.locator(`[data-date="2026-${date}"]`)), key);
  }
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: /8 February 2026|February 8, 2026/ }).waitFor();
  await page.keyboard.press('Shift+Tab');
  assert(await user.hasFocus(user.button('Next month')));
});

scene('days with notes are marked, and a skipped run says why', async ({ page, workspace, user }) => {
  workspace.tools('init');
  workspace.tools('note', 'add', '--date', '2026-03-10', 'Planted beans.');
  workspace.tools('run', 'process-day', '--date', '2026-03-11');
  await user.open('tools/process-day');
  await page.locator('.has-notes[data-date="2026-03-10"]').waitFor();
  assert.equal(await page.locator('.has-notes').count(), 1);
  await user.follow('Skipped, because');
  await user.see(/^Skipped, because it found no notes and no chats$/, page.getByLabel('Details'));
});

scene('a day whose notes have changed is marked stale, until it is redone', async ({ page, workspace, user }) => {
  workspace.tools('init');
  workspace.tools('run', 'process-day', '--date', '2026-03-11');
  workspace.tools('note', 'add', '--date', '2026-03-11', 'Planted beans.');
  await user.open('tools/process-day?day=2026-03-11');
  const day = page.locator('[data-date="2026-03-11"]');
  await user.see('stale', day);
  await user.see('This day is stale');
  await user.press('Run');
  await page.locator('h1 [data-status=completed]').waitFor();
  await user.back();
  await day.and(page.locator('[data-status=completed]')).waitFor();
});

scene('the day that is highlighted is the day that runs', async ({ page, workspace, user }) => {
  workspace.tool('job', { scope_keys: ['date'], command: ['true'] });
  const day = (/** @type {number} */ date) => page.locator(`[data-date="2026-03-${date}"]`);
  await user.open('tools/job');
  await day(10).click();
  await day(11).click();
  await user.back();
  await day(10).and(page.locator('[aria-pressed=true]')).waitFor();
  await user.press('Run');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert.equal(workspace.tools('history')[0].scope.date, '2026-03-10');

  await user.back();
  await page.fill('[name=date]', '2026-03-12');
  await page.locator('.days [aria-pressed=true]').waitFor({ state: 'detached' });
  await user.press('Run');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert.equal(workspace.tools('history')[0].scope.date, '2026-03-12');
});

scene("last year's dates and times are whole in a wide font, also on a phone", async ({ page, workspace, user }) => {
  workspace.tool('job', { command: ['true'] });
  workspace.toolsAt('2025-09-28T22:48:00Z', 'run', 'job');
  await user.open('runs');
  await page.evaluate(() => document.body.style.setProperty('font-family', 'monospace'));
  await page.evaluate(() => document.body.style.setProperty('letter-spacing', '0.1em'));
  await user.see(/2025.*22:48/);
  for (const size of [{ width: 1000, height: 700 }, PHONE]) {
    await page.setViewportSize(size);
    await user.seeWhole(page.locator('.runs :is(.when, .when small)'));
  }
});

scene("a run's year is that of the workspace's zone, and a cut input says so", async ({ workspace, user }) => {
  workspace.write('tools.yaml', 'timezone: Pacific/Honolulu');
  workspace.tool('job', { scope_keys: ['path'], command: ['true'] });
  workspace.toolsAt('2026-01-01T09:00:00Z', 'run', 'job', '--path', 'x'.repeat(61));
  await user.open('runs');
  await user.see(/31 Dec 2025.*23:00/);
  await user.see(/path=x{60}…$/);
});

scene("on a phone a list has room for a run's error", async ({ page, workspace, user }) => {
  workspace.tool('job', { script: 'echo the disk of the attic is full >&2; exit 1' });
  workspace.tools('run', 'job');
  await page.setViewportSize(PHONE);
  await user.open('runs');
  await user.see('attic is full');
  await user.seeWhole(page.locator('.runs .what small'));
});
