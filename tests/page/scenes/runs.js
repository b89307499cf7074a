import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { PHONE, scene, until, waitingFor } from '../harness.js';

scene('a run is followed live, with the steps that are still to come', async ({ page, workspace, user }) => {
  for (const name of ['left', 'right', 'last'])
    workspace.tool(name, { script: `echo at ${name} >&2; ${waitingFor(name)}` });
  const steps = [{ tool: 'left' }, { tool: 'right', needs: [] }, { tool: 'last', needs: ['left', 'right'] }];
  workspace.tool('release', { steps });
  await user.open('tools/release');
  await user.press('Run');
  const step = (/** @type {string} */ id, /** @type {string} */ status) =>
    page.locator(`[data-step=${id}][data-status=${status}]`);
  await user.see('at left');
  const [left, right, last] = await Promise.all(
    [step('left', 'running'), step('right', 'running'), step('last', 'pending')].map((it) => it.boundingBox()),
  );
  assert(left && right && last && left.x === right.x && left.y < right.y && last.x > left.x);

  const seen = await page.evaluateHandle(() => {
    const statuses = new Set();
    const note = () => statuses.add(document.querySelector('[data-tool=last]')?.getAttribute('data-status'));
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true, attributes: true });
    return statuses;
  });
  workspace.write('left');
  workspace.write('right');
  await until(() => seen.evaluate((statuses) => statuses.has('queued') && statuses.has('running')));
  await step('last', 'running').click();
  await page.getByRole('heading', { name: 'last' }).waitFor();
  workspace.write('last');
  await page.locator('h1 [data-status=completed]').waitFor();
});

scene('Cancel never turns into Run again', async ({ page, workspace, user }) => {
  workspace.tool('slow', { script: waitingFor('done') });
  await workspace.serve();
  await user.open(`runs/${await workspace.start('slow')}`);
  await page.mouse.dblclick(...(await user.aimAt(user.button('Cancel'))), { delay: 60 });
  await page.locator('h1 [data-status=cancelled]').waitFor();

  await user.visit(`runs/${await workspace.start('slow')}`);
  await page.locator('h1 [data-status=running]').waitFor();
  const place = await user.aimAt(user.button('Cancel'));
  workspace.write('done');
  await user.aimAt(user.button('Run again'));
  await page.mouse.click(...place);
  await sleep(500);
  assert.deepEqual(
    workspace.tools('history').map((/** @type {any} */ run) => run.status),
    ['completed', 'cancelled'],
  );
  await user.press('Run again');
  await until(() => workspace.tools('history').length === 3);
});

scene('clicks and focus hold while a run changes', async ({ page, workspace, user }) => {
  workspace.tool('hold', { script: waitingFor('done', 'echo more') });
  workspace.tool('quick', { command: ['true'] });
  workspace.tool('both', { steps: [{ tool: 'quick' }, { tool: 'hold' }] });
  await workspace.serve();
  await user.open(`runs/${await workspace.start('both')}`);
  await page.locator('[data-tool=hold][data-status=running]').waitFor();
  for (const tool of ['quick', 'hold']) {
    const row = page.locator(`[data-tool=${tool}]`);
    const clock = page.locator('[data-tool=hold] .took');
    await page.mouse.move(...(await user.aimAt(row.locator('code'))));
    await page.mouse.down();
    const before = await clock.innerText();
    await until(async () => (await clock.innerText()) !== before);
    await page.mouse.up();
    await row.and(page.locator('[aria-pressed=true]')).waitFor();
  }
  await user.button('Cancel').focus();
  workspace.write('done');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert(await user.hasFocus(user.button('Cancel')));

  await user.follow('History');
  const filter = page.getByLabel('Every status');
  await filter.focus();
  await page.keyboard.press('ArrowDown');
  await until(() => page.url().includes('status=completed'));
  workspace.tools('run', 'quick');
  await user.see('quick', page.locator('.runs'));
  assert(await user.hasFocus(filter));
});

scene('an error gives no advice about a terminal', async ({ page, user }) => {
  await user.open('runs/abcdef');
  await user.see('there is no run');
  assert.doesNotMatch(await page.innerText('main'), /tools history/);
});

scene('inline steps, dependencies and clean-up are drawn in their order', async ({ page, workspace, user }) => {
  workspace.tool('setup', { command: ['true'] });
  workspace.tool('ci', {
    description: 'Checks and ships.',
    deps: ['setup'],
    steps: [
      { id: 'lint', script: 'echo no findings' },
      { id: 'ship', risk: 'destructive-local', script: 'exit 3' },
      { id: 'tell', script: 'echo told' },
    ],
    finally: [{ id: 'sweep', script: 'echo swept' }],
  });
  const drawn = (/** @type {string} */ expected) =>
    until(async () => {
      const boxes = await page.locator('[data-step]').evaluateAll((all) =>
        all.map((it) => ({
          left: it.getBoundingClientRect().left,
          state: `${it.dataset.step} ${it.dataset.status}`,
        })),
      );
      return (
        boxes
          .sort((one, other) => one.left - other.left)
          .map(({ state }) => state)
          .join() === expected
      );
    });
  await page.setViewportSize(PHONE);
  await user.open(`runs/${workspace.tools('run', 'ci').run_id}`);
  await drawn('setup completed,lint completed,ship awaiting_approval,tell pending,sweep pending');
  const waiting = await page.locator('[data-step=ship]').boundingBox();
  assert(waiting && waiting.x > 0 && waiting.x + waiting.width < PHONE.width);
  await user.see('Checks and ships.', page.locator('.approval'));
  await user.press('Approve');
  await drawn('setup completed,lint completed,ship failed,tell pending,sweep completed');
  await user.see('did not run', page.locator('[data-step=tell]'));
  await page.locator('[data-step=lint]').click();
  await user.see('no findings', page.getByLabel('ci.lint'));
});

scene('a run that waits for a lock says who holds it', async ({ page, workspace, user }) => {
  workspace.tool('holder', { lock: 'db', script: `touch held; ${waitingFor('done')}` });
  workspace.tool('waiter', { lock: 'db', command: ['true'] });
  await workspace.serve();
  await workspace.start('holder');
  await until(() => workspace.has('held'));
  await workspace.start('waiter');
  await user.open();
  await user.see('is held by holder', page.getByLabel('Now'));
  await user.follow('History');
  await user.follow('is held by holder');
  await user.see('is held by holder', page.getByLabel('Details'));
  workspace.write('done');
  await page.locator('h1 [data-status=completed]').waitFor();
  await user.miss('is held by');
});

scene('the clean-up of a denied run is a run of its own', async ({ page, workspace, user }) => {
  const steps = [{ script: 'echo mounted' }, { id: 'wipe', risk: 'destructive-local', script: 'echo wiped' }];
  workspace.tool('snapshot', { description: 'Takes one.', steps, finally: [{ id: 'sweep', script: 'echo swept' }] });
  await user.open(`runs/${workspace.tools('run', 'snapshot').run_id}`);
  await user.press('Deny');
  await user.see('own run', page.locator('[data-step=sweep]'));
  await user.follow('History');
  await user.follow('snapshot.finally');
  await user.see('swept');
  assert.equal(await user.button('Run again').count(), 0);
  await user.follow('snapshot');
  await user.see('Takes one.');
});

scene('a retry says which steps it kept, and leads to them', async ({ page, workspace, user }) => {
  const steps = [
    { id: 'fetch', script: 'echo fetched >&2' },
    { id: 'publish', script: 'test -e ready' },
  ];
  workspace.tool('release', { steps });
  const first = workspace.tools('run', 'release');
  workspace.write('ready');
  await user.open(`runs/${first.run_id}`);
  await user.press('Run again');
  await page.locator('h1 [data-status=completed]').waitFor();
  await user.see('kept', page.locator('[data-step=fetch]'));
  await user.see('completed', page.locator('[data-step=publish]'));
  await page.locator('[data-step=fetch]').click();
  await user.follow('the earlier run');
  await user.see(`run ${first.run_id.slice(0, 8)}`, page.locator('.heading'));
  await user.see('fetched', page.getByLabel('Log', { exact: true }));
});

scene("a run's graph is that of the definition which it ran", async ({ page, workspace, user }) => {
  const having = (/** @type {string[]} */ ...ids) => ({ steps: ids.map((id) => ({ id, script: 'exit 0' })) });
  workspace.tool('job', having('one', 'two'));
  const { run_id } = workspace.tools('run', 'job');
  workspace.tool('job', having('three', 'four', 'five'));
  await user.open(`runs/${run_id}`);
  await page.locator('[data-step]').first().waitFor();
  assert.deepEqual(await page.locator('[data-step] code').allTextContents(), ['one', 'two']);
});

scene('each step says where it ran', async ({ page, workspace, user }) => {
  const steps = [
    { id: 'here', script: 'exit 0' },
    { id: 'there', runs_on: { wrap: ['nice'] }, script: 'exit 0' },
  ];
  workspace.tool('job', { steps });
  const run = workspace.tools('run', 'job');
  await page.setViewportSize(PHONE);
  await user.open(`runs/${run.run_id}`);
  const place = `on ${run.children[1].ran_on}`;
  await user.see(place, page.locator('[data-step=there]'));
  await user.see(place, page.locator('[data-tool="job.there"]'));
  assert.equal(await page.locator('[data-step] .where').count(), 1);
});

scene('a for_each shows how far it is, and the item of each call', async ({ page, workspace, user }) => {
  workspace.tool('copy', { scope_keys: ['to'], script: waitingFor('"$ARG_TO"') });
  const hosts = ['ant', 'bee', 'cat', 'dog'];
  const for_each = JSON.stringify(hosts.map((host) => `a-long-name-that-all-of-them-share-${host}`));
  workspace.tool('each', { steps: [{ tool: 'copy', for_each, with: { to: '{{ item[-3:] }}' } }] });
  for (const host of hosts.slice(0, 2)) workspace.write(host);
  await page.setViewportSize(PHONE);
  await workspace.serve();
  await user.open(`runs/${await workspace.start('each')}`);
  await user.see('2 of 4 done', page.locator('[data-step=copy]'));
  await user.see(/^Item 3 of 4 · .*-cat$/);
  await user.seeWhole(page.locator('.tree .child .what small'));
  for (const host of hosts.slice(2)) workspace.write(host);
  await user.see(/^4 of 4 done$/, page.locator('[data-step=copy][data-status=completed]'));
});

scene('a cancelled run says that it is stopping, also after a reload', async ({ page, workspace, user }) => {
  workspace.tool('slow', { script: `touch begun; ${waitingFor('never')}`, finally: [{ script: waitingFor('swept') }] });
  await workspace.serve();
  await user.open(`runs/${await workspace.start('slow')}`);
  await until(() => workspace.has('begun'));
  await user.press('Cancel');
  await page.locator('h1 [data-status=stopping]').waitFor();
  await page.locator('[data-tool^="slow."][data-status=running]').waitFor();
  await user.reload();
  await user.see('It was cancelled, and is stopping');
  workspace.write('swept');
  await page.locator('h1 [data-status=cancelled]').waitFor();
  await user.miss('is stopping');
});

scene('a run that is set for later says when, and can be taken back', async ({ page, workspace, user }) => {
  workspace.tool('job', { command: ['true'] });
  workspace.tools('run', 'job', '--at', 'tomorrow 17:00');
  await user.open();
  await user.see(/Set for .*26.*17:00/, page.getByLabel('Latest runs'));
  await user.see('Nothing is running');
  await page
    .getByLabel('Next')
    .getByRole('link', { name: /17:00.*if a scheduler runs/ })
    .click();
  await user.see(/Set for .*26.*17:00/, page.getByLabel('Details'));
  await user.press('Cancel');
  await page.locator('h1 [data-status=cancelled]').waitFor();
});
