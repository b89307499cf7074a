import assert from 'node:assert/strict';
import { MARKUP, PHONE, scene, until } from '../harness.js';

const JOB = { params: { work: 'true' }, script: 'eval "$ARG_WORK"' };

scene(
  "a tool's times are charted over a period, and each point leads to its run",
  async ({ page, workspace, user }) => {
    workspace.tool('job', JOB);
    const history = { '01-05': 'true', '03-10': 'true', '03-20': 'false', '03-24': 'sleep 1.5' };
    const [, quick, failed, slow] = Object.entries(history).map(([day, work]) =>
      workspace.toolsAt(`2026-${day}T08:00:00Z`, 'run', 'job', '--work', work),
    );
    const point = (/** @type {{run_id: string}} */ run) => page.locator(`.plot a[href$="${run.run_id}"]`);
    await page.setViewportSize(PHONE);
    await user.open('tools/job');
    await user.see('3 runs · 1 failure');
    const [first, second, last] = await Promise.all([quick, failed, slow].map((run) => point(run).boundingBox()));
    assert(first && second && last && first.x < second.x && second.x < last.x && last.x + last.width <= PHONE.width);
    assert(last.y < first.y);
    assert.equal(await page.locator('.plot .failure').getAttribute('href'), `#/runs/${failed.run_id}`);
    await user.seeWhole(page.locator('.chart :is(.scale, .span) span'));

    await page.getByLabel('Period').selectOption('365d');
    await user.see('4 runs');
    await page.getByLabel('Period').selectOption('7d');
    await user.see('2 runs');
    await point(failed).click();
    await page.locator('h1 [data-status=failed]').waitFor();
    await user.back();
    await user.see('2 runs');
    const newest = workspace.tools('run', 'job');
    await point(newest).focus();
    for (const key of ['ArrowLeft', 'Enter']) await page.keyboard.press(key);
    await user.see(`run ${slow.run_id.slice(0, 8)}`);
  },
);

scene('a period with more runs than a chart holds says so, and pages back', async ({ page, workspace, user }) => {
  workspace.tool('one', { query: 'SELECT 1' });
  workspace.tool('many', { steps: [{ tool: 'one', for_each: 'range(1000) | list' }] });
  workspace.toolsAt('2026-03-20T08:00:00Z', 'run', 'one');
  workspace.tools('run', 'many', '--quiet');
  await user.open('tools/one');
  await user.see('A chart holds 1,000 runs');
  const oldest = await page.locator('.plot a').first().getAttribute('href');
  await user.press('Earlier ones');
  await user.see(/20.*08:00/, page.locator('.chart .span'));
  assert.equal(await page.locator(`.plot a[href="${oldest}"]`).count(), 1);
  await user.press('The latest');
  await user.see(/^1,000 runs · median/);
});

scene("Status charts each trigger's own runs", async ({ page, workspace, user }) => {
  workspace.tool('job', JOB);
  workspace.trigger('good', { cron: '0 3 * * *', invokes: 'job' });
  workspace.trigger('bad', { cron: '0 4 * * *', invokes: 'job', scope: { work: 'false' } });
  workspace.tools('run', 'job');
  for (const name of ['good', 'good']) workspace.tools('triggers', 'fire', name);
  const row = (/** @type {string} */ name) => page.locator(`[data-trigger=${name}]`);
  await page.setViewportSize(PHONE);
  await user.open();
  await user.see('No run has ended yet', row('bad'));
  assert.equal(await row('good').locator('.sparkline a').count(), 2);
  const { run_id } = workspace.tools('triggers', 'fire', 'bad');
  await row('bad').locator('.sparkline .failure').click();
  await until(() => page.url().endsWith(run_id));
});

scene('a failed run shows what changed since the last success', async ({ page, workspace, user }) => {
  const having = (/** @type {string} */ check) => ({
    params: { host: 'attic' },
    steps: [
      { id: 'copy', script: 'echo "copied $$ files"' },
      { id: 'check', script: check },
    ],
  });
  workspace.tool('never', { command: ['false'] });
  workspace.tool('mirror', having('exit 0'));
  const good = workspace.toolsAt('2026-03-24T08:00:00Z', 'run', 'mirror');
  workspace.tool('mirror', having('echo "cannot reach $ARG_HOST"; exit 1'));
  await page.setViewportSize(PHONE);
  await user.open(`runs/${workspace.tools('run', 'mirror', '--host', MARKUP).run_id}`);
  const changes = page.getByLabel('What changed');
  await user.see(`attic → ${MARKUP}`, changes);
  await user.see('script: exit 0', changes.locator('del'));
  await user.see('cannot reach $ARG_HOST', changes.locator('ins'));
  assert.equal(await changes.locator('pre').innerText(), `cannot reach ${MARKUP}`);
  await user.see(/^check.*completed.*→.*failed/, changes);
  assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await user.follow('Since the last success');
  await user.see(`run ${good.run_id.slice(0, 8)}`);

  const answer = page.waitForResponse('**/diff');
  await user.visit(`runs/${workspace.tools('run', 'never').run_id}`);
  await answer;
  await user.see('exited with code 1');
  assert.equal((await changes.count()) + (await page.getByRole('alert').count()), 1);
});

scene('the two sides of a change never look alike', async ({ page, workspace, user }) => {
  workspace.write('tools.yaml', 'vars: {host: attic}');
  const input_schema = { properties: { size: { type: ['integer', 'string'] } } };
  workspace.tool('job', { input_schema, command: ['test', '{{ vars.host }}', '=', 'attic'] });
  workspace.tools('run', 'job', '--input', '{"size": 3}');
  const { run_id } = workspace.tools('run', 'job', '--input', '{"size": "3"}', '--var', 'host=cellar');
  const changes = page.getByLabel('What changed');
  await user.open(`runs/${run_id}`);
  await user.see('3 → "3"', changes);
  await user.see('attic → cellar', changes);

  await user.signIn(workspace.tools('token', 'create', 'wall', '--scope', 'read').token);
  await user.see('wall: read');
  await user.visit(`runs/${run_id}`);
  await user.see('changed, but its values are withheld', changes);
  assert.doesNotMatch(await changes.innerText(), /attic|cellar/);
});
