import assert from 'node:assert/strict';
import { readdir, readFile } from 'node:fs/promises';
import { DOWNLOADS, scene, until, waitingFor } from '../harness.js';

scene('the whole of a log is searched as it grows', async ({ page, workspace, user }) => {
  const script = `echo 'Needle (1)'; seq 5000; ${waitingFor('more')}; echo 'needle (2)' >&2; ${waitingFor('done')}`;
  workspace.tool('chatty', { script });
  await workspace.serve();
  await user.open(`runs/${await workspace.start('chatty')}`);
  await user.see('The last 1,000 lines');
  await user.press('Show more');
  await user.see('The last 4,000 lines');
  const search = page.getByLabel('Search the whole log');
  await search.fill('needle (');
  await user.see('1 matching line');
  workspace.write('more');
  await user.see('2 matching lines');
  assert.deepEqual(await page.locator('.log mark').allInnerTexts(), ['Needle (', 'needle (']);
  assert(await user.hasFocus(search));

  await user.press('Download');
  const whole = `Needle (1)\n${Array.from({ length: 5000 }, (_, index) => `${index + 1}\n`).join('')}needle (2)\n`;
  const saved = async () =>
    Promise.all((await readdir(DOWNLOADS)).map((name) => readFile(`${DOWNLOADS}/${name}`, 'utf8')));
  // The browser renames the file when it is done.
  await until(() =>
    saved().then(
      (texts) => texts.includes(whole),
      () => false,
    ),
  );
});

scene('the log of parallel steps ends with the newest lines, each with its step', async ({ page, workspace, user }) => {
  const steps = [
    {
      id: 'slow',
      script: `echo begun; ${waitingFor('one')}; echo halfway; ${waitingFor('three')}; echo it broke >&2; exit 1`,
    },
    { id: 'chatty', needs: [], script: `${waitingFor('zero')}; seq 3000` },
    { id: 'other', needs: [], script: `${waitingFor('two')}; echo in between` },
  ];
  workspace.tool('all', { steps });
  await workspace.serve();
  await user.open(`runs/${await workspace.start('all')}`);
  const log = page.locator('.log');
  for (const [line, next] of [
    ['begun', 'zero'],
    ['3000', 'one'],
    ['halfway', 'two'],
    ['in between', 'three'],
  ]) {
    await user.see(line, log);
    workspace.write(next);
  }
  await user.see('it broke', log);
  const lines = await log.locator('div').evaluateAll((all) => all.map((it) => `${it.dataset.from}: ${it.textContent}`));
  assert.deepEqual(lines.slice(-4), ['chatty: 3000', 'slow: halfway', 'other: in between', 'slow: it broke']);
  assert.equal(lines.length, 1000);
});

scene('a search finds a text across its colours, and shows them', async ({ page, workspace, user }) => {
  const script = String.raw`printf '10%%\r\033[K100%%\n\033[1;31mERROR\033[m: disk full\n\033[38;5;2mgood\nstill\033[0m\n' >&2`;
  workspace.tool('job', { script });
  await user.open(`runs/${workspace.tools('run', 'job').run_id}`);
  const log = page.locator('.log');
  const colour = (/** @type {string} */ text) =>
    log.getByText(text, { exact: true }).evaluate((it) => getComputedStyle(it).color);
  await user.see('4 lines');
  assert.deepEqual(await log.locator('div').allTextContents(), ['100%', 'ERROR: disk full', 'good', 'still']);
  assert.equal(await colour('still'), 'rgb(23, 117, 60)');
  await page.getByLabel('Search the whole log').fill('ERROR: disk');
  await user.see('1 matching line');
  assert.deepEqual(await log.locator('mark').allTextContents(), ['ERROR: disk']);
  assert.equal(await colour('ERROR'), 'rgb(192, 41, 41)');
});
