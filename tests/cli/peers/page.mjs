// Plays one scene of page.rs in headless Chromium, from the workspace's folder.

import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const { chromium } = createRequire(import.meta.url)('playwright-core');
const [scene, address, markup] = process.argv.slice(2);

const browser = await chromium.launch({
  executablePath: process.env.PATH.split(':')
    .map((folder) => `${folder}/chromium`)
    .find(existsSync),
  args: [
    '--disable-gpu',
    '--disable-quic',
    '--no-first-run',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
  ],
});
const page = await browser.newPage();
const press = (name) => page.getByRole('button', { name, exact: true }).click();
const follow = (name) => page.getByRole('link', { name }).first().click();
const see = (text) => page.getByText(text).first().waitFor();
const reaches = (tool, status) => page.locator(`[data-tool="${tool}"][data-status="${status}"]`).waitFor();

const scenes = {
  async run() {
    await follow('release');
    const values = { title: markup, count: '3', day: '2026-03-01', tags: '1\nb c' };
    for (const [name, value] of Object.entries(values)) await page.fill(`[name=${name}]`, value);
    await page.selectOption('[name=draft]', 'false');
    await press('Run');
    await see('multiple of 2');
    await page.fill('[name=count]', '4');
    await press('Run');

    await reaches('first', 'running');
    await see('at first');
    await page.evaluate(() => {
      window.statuses = new Set();
      const note = () => window.statuses.add(document.querySelector('[data-tool=second]')?.dataset.status);
      new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
    });
    writeFileSync('first', '');
    await page.waitForFunction(() => window.statuses.has('queued') && window.statuses.has('running'));
    writeFileSync('second', '');
    await reaches('second', 'completed');

    await reaches('wipe', 'awaiting_approval');
    await follow('Approvals');
    await see('["touch","wiped"]');
    assert(!existsSync('wiped'));
    await press('Approve');
    await reaches('release', 'completed');
    await see(markup);
  },

  async edit() {
    await follow('sum');
    await follow('Edit');
    await page.fill('textarea[aria-label=Definition]', 'description: x\nqurey: SELECT 2\n');
    await see('did you mean `query`?');
    await press('Save');
    await see('was not saved');
    await page.fill('textarea[aria-label=Definition]', '# Mended.\ndescription: Adds up.\nquery: SELECT 2\n');
    await press('Save');
    await page.getByRole('button', { name: 'Run' }).waitFor();
    await see('Adds up.');

    await follow('Triggers');
    await follow('New trigger');
    await page.fill('textarea[aria-label=Definition]', 'name: hourly\ncron: "0 * * * *"\ninvokes: sum\n');
    await press('Save');
    await see('Not fired yet');
    await follow('Tools');
    await see('1 tool and 1 trigger');
    writeFileSync('tools.d/late.yaml', 'query: SELECT 3');
    await see('2 tools and 1 trigger');

    writeFileSync('tools.d/odd.yaml', 'name: templates\nqurey: SELECT 4');
    await page.getByRole('button', { name: 'tools.d/odd.yaml' }).first().click();
    await page.fill('textarea[aria-label=Definition]', 'name: templates\ndescription: Like a route.\nquery: SELECT 4');
    await press('Save');
    await page.getByRole('button', { name: 'Run' }).waitFor();
    await see('Like a route.');
  },

  async read() {
    await page.setViewportSize({ width: 360, height: 740 });
    const visit = async (link, landmark) => {
      await follow(link);
      await page.locator(landmark).first().waitFor();
      assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${link} is too wide`);
      assert.equal(await page.locator('main :is(img, b)').count(), 0);
    };
    await visit('Reflect on the day', '.graph a:has-text("nightly-reflection")');
    await visit('Triggers', '.listing li');
    await visit('Approvals', '.empty');
    await visit('History', '.days [data-key="2026-03-25"][data-status=completed]');
    await visit('Reflect on the day', `.turn.assistant p:text-is("${markup}")`);
    await see('result from write-card');
    await visit('Read the card', `.prose p:text-is("${markup}")`);

    const token = await page.evaluate(() => Object.values(localStorage)[0]);
    await page.evaluate(() => localStorage.clear());
    await follow('Tools');
    await page.getByLabel('Token').fill(token);
    await press('Continue');
    await see('Reflect on the day');
  },
};

const [faults, documents] = [[], []];
page.on('pageerror', (error) => faults.push(error.stack));
page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
page.on('request', (request) => {
  if (new URL(request.url()).origin !== new URL(address).origin && !request.url().startsWith('data:'))
    faults.push(request.url());
  if (request.isNavigationRequest()) documents.push(request.url());
});
try {
  await page.goto(address);
  await see('Live');
  assert(!page.url().includes('token'));
  await scenes[scene]();
  assert.equal(documents.length, 1, 'the page was loaded again');
} finally {
  console.log(faults, await page.innerText('body'));
  await browser.close();
}
assert.deepEqual(faults, []);
