import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { PHONE, scene, until, waitingFor } from '../harness.js';
import { fakeModel } from '../model.js';

const WIPE = {
  description: 'Removes one cache.',
  risk: 'destructive-local',
  input_schema: { properties: { what: { type: 'string' } } },
  command: ['touch', 'wiped {{ what }}'],
};
/** Long enough for a request that should not have been sent to show. */
const AFTERMATH_MS = 700;

scene('an approval says what will happen, and where', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { ...WIPE, cwd: 'tools.d', env: { MODE: 'hard' } });
  workspace.tools('run', 'wipe', '--what', 'a');
  await user.open('approvals');
  await user.see('Removes one cache.');
  await user.see(`It will run this command in ${workspace.root}/tools.d:`);
  await user.see("touch 'wiped a'");
  await user.see('It can delete or overwrite things on this machine.');
  await user.see('hard');
  assert.doesNotMatch(await page.innerText('main'), /tool_name|scope/);

  await page.getByLabel('Reason for denying').fill('not today & not so');
  await user.press('Deny');
  await user.see('You denied wipe');
  await until(() => user.hasFocus(page.locator('.outcome')));
  await user.follow('See the run');
  await user.see('not today & not so');
});

scene('a double click approves one item of a for_each', async ({ page, workspace, user }) => {
  workspace.tool('wipe', WIPE);
  workspace.tool('each', { steps: [{ tool: 'wipe', for_each: '["a", "b"]', with: { what: '{{ item }}' } }] });
  await user.open(`runs/${workspace.tools('run', 'each').run_id}`);
  const place = await user.aimAt(user.button('Approve'));
  await page.mouse.dblclick(...place, { delay: 60 });
  await user.see("touch 'wiped b'");
  // The second half of a very slow double click, on a button that is ready.
  await user.aimAt(user.button('Approve'));
  await user.button('Approve').dispatchEvent('click', { detail: 2 });
  await sleep(AFTERMATH_MS);
  assert(workspace.has('wiped a') && !workspace.has('wiped b'));
  await user.press('Approve');
  await until(() => workspace.has('wiped b'));
});

scene('approving a tool that changed runs nothing, and says so', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { risk: 'destructive-local', script: 'touch old' });
  await user.open(`runs/${workspace.tools('run', 'wipe').run_id}`);
  await user.aimAt(user.button('Approve'));
  workspace.tool('wipe', { risk: 'destructive-local', script: 'touch newer' });
  await user.button('Approve').dblclick({ delay: 60 });
  await user.see('no longer what was shown, so nothing ran');
  await user.see('Its script: was touch old, is now touch newer');
  await sleep(AFTERMATH_MS);
  assert(!workspace.has('old') && !workspace.has('newer'));
  assert.doesNotMatch(await page.innerText('main'), /approved/);
  await user.press('Approve');
  await until(() => workspace.has('newer'));
});

scene('a button that has just moved under the pointer ignores the click', async ({ page, workspace, user }) => {
  workspace.tool('wipe', WIPE);
  const [first] = ['a', 'b'].map((what) => workspace.tools('run', 'wipe', '--what', what));
  await user.open('approvals');
  await until(async () => (await page.locator('.approval [aria-disabled=false]').count()) === 4);
  // Clicked from within the page, so that a busy machine cannot stretch "just after".
  const second = page.locator('.approval').last().getByRole('button', { name: 'Approve' });
  const clicked = await second.evaluateHandle((button) => ({
    rise: new Promise((resolve) => {
      const { top } = button.getBoundingClientRect();
      const look = () => {
        if (document.querySelectorAll('.approval').length > 1) return void setTimeout(look, 20);
        button.dispatchEvent(new MouseEvent('click', { bubbles: true, detail: 1 }));
        resolve(button.isConnected ? top - button.getBoundingClientRect().top : 0);
      };
      look();
    }),
  }));
  workspace.tools('deny', first.run_id);
  assert((await clicked.evaluate(({ rise }) => rise)) > 0);
  await sleep(AFTERMATH_MS);
  assert.equal(workspace.tools('approvals').length, 1);
  await user.press('Approve');
  await until(() => workspace.has('wiped b'));
});

scene('Approve and Deny are large and far apart on a phone', async ({ page, workspace, user }) => {
  workspace.tool('wipe', WIPE);
  workspace.tools('run', 'wipe', '--what', 'a');
  await page.setViewportSize(PHONE);
  await user.open('approvals');
  const approve = await user.button('Approve').boundingBox();
  const deny = await user.button('Deny').boundingBox();
  assert(approve && deny && approve.height >= 48 && deny.height >= 48);
  assert(deny.y - approve.y - approve.height >= 48);
});

scene(
  "a model's calls are shown together with what it said, and decided each or all",
  async ({ page, workspace, user }) => {
    const calls = ['a', 'b', 'c'].map((what) => /** @type {[string, object]} */ (['wipe', { what }]));
    const model = await fakeModel({ say: 'These three are old.', calls }, { say: 'Done.' });
    workspace.write('tools.yaml', `${model.settings}prices: {fake/tiny: {input: 10, output: 50}}`);
    workspace.tool('wipe', WIPE);
    workspace.tool('tidy', { mode: 'agent', prompt: 'Tidy up.', can_call: ['wipe'] });
    await workspace.serve();
    await user.open(`runs/${await workspace.start('tidy')}`);
    await user.see('3 calls need approval');
    assert.equal(await page.locator('.approval').getByText('These three are old.').count(), 1);

    const second = page.locator('.call', { hasText: 'wiped b' });
    await second.getByLabel('Reason for denying').fill('b is in use');
    await user.press('Deny', second);
    await user.press('Approve all 2');
    await page.locator('h1 [data-status=completed]').waitFor();
    assert.deepEqual(
      ['a', 'b', 'c'].filter((what) => workspace.has(`wiped ${what}`)),
      ['a', 'c'],
    );
    assert.match(model.requests[1], /b is in use/);
    await user.see('2,200 tokens · cost 0.03');
  },
);

scene('denying one of three parallel calls leaves the others waiting', async ({ page, workspace, user }) => {
  workspace.tool('wipe', WIPE);
  const steps = ['a', 'b', 'c'].map((what) => ({ id: what, tool: 'wipe', needs: [], with: { what } }));
  workspace.tool('all', { steps });
  await user.open(`runs/${workspace.tools('run', 'all').run_id}`);
  await user.press('Deny', page.locator('.call', { hasText: 'wiped b' }));
  await user.see('You denied wipe what=b');
  await user.see('2 calls need approval');
  await until(() => user.hasFocus(page.locator('.outcome')));
  const waiting = workspace.tools('approvals').map((/** @type {any} */ call) => call.scope.what);
  assert.deepEqual(waiting.sort(), ['a', 'c']);
  await user.press('Approve all 2');
  await page.locator('h1 [data-status=denied]').waitFor();
  assert(workspace.has('wiped a') && !workspace.has('wiped b') && workspace.has('wiped c'));
});

scene('an approval beside a running step holds, once and for good', async ({ page, workspace, user }) => {
  const steps = [
    { id: 'slow', script: waitingFor('done') },
    { id: 'wipe', needs: [], risk: 'destructive-local', script: `echo once >> wiped; ${waitingFor('done')}` },
  ];
  workspace.tool('both', { steps });
  await workspace.serve();
  await user.open(`runs/${await workspace.start('both')}`);
  await user.aimAt(user.button('Approve'));
  // The page goes on showing the call, as one in a second tab would for a moment.
  const shown = JSON.stringify(workspace.tools('approvals'));
  await page.route('**/api/approvals', (route) => route.fulfill({ body: shown }));
  await user.press('Approve');
  await until(() => workspace.has('wiped'));
  await user.press('Deny');
  await user.see(/is not awaiting approval/);
  await page.unroute('**/api/approvals');

  await user.reload();
  await page.locator('[data-step=wipe][data-status=running]').click();
  await user.see('approved by');
  assert.equal(await page.locator('.approval').count(), 0);
  workspace.write('done');
  await page.locator('h1 [data-status=completed]').waitFor();
  assert.equal(workspace.read('wiped'), 'once\n');
});

scene('what cannot be seen in an input is spelled out', async ({ page, workspace, user }) => {
  const input = { hidden: 'a\u200bb', spaced: 'a ', blank: '', typed: 'a\\u{200b}b ', plain: 'größer' };
  const properties = Object.fromEntries(Object.keys(input).map((name) => [name, { type: 'string' }]));
  workspace.tool('wipe', { ...WIPE, input_schema: { properties }, command: ['echo', '{{ hidden }}'] });
  workspace.tools('run', 'wipe', ...Object.entries(input).flatMap(([name, value]) => [`--${name}`, value]));
  await user.open('approvals');
  await user.see("echo 'a\\u{200b}b'");
  const shown = await page.locator('.plan .fields').first().locator('dd').allTextContents();
  assert.deepEqual(shown, ['"a\\u{200b}b"', '"a "', '""', '"a\\\\u{200b}b "', 'größer']);
});

scene('a call that differs only in its environment says so', async ({ page, workspace, user }) => {
  workspace.tool('wipe', { risk: 'destructive-local', env: { STAGE: '{{ env.TARGET }}' }, script: 'touch "$STAGE"' });
  workspace.env.TARGET = 'test';
  const { run_id } = workspace.tools('run', 'wipe');
  workspace.env.TARGET = 'live';
  await user.open(`runs/${run_id}`);
  await user.press('Approve');
  await user.see('Its environment STAGE: was test, is now live');
  assert.doesNotMatch(await page.innerText('main'), /tool changed|definition|You approved/);
  assert(!workspace.has('test') && !workspace.has('live'));
  await user.press('Approve');
  await until(() => workspace.has('live'));
});

scene('a command that runs elsewhere is not said to run here', async ({ page, workspace, user }) => {
  const places = {
    "on db.invalid, in the login's home folder:": { runs_on: { ssh: 'db.invalid' } },
    'on db.invalid, in dumps:': { runs_on: { ssh: 'db.invalid' }, cwd: 'dumps' },
    [`on the Slurm partition short, in ${workspace.root}:`]: { runs_on: { slurm: 'short' } },
  };
  await user.open('approvals');
  // None is approved, so nothing is sent anywhere.
  for (const [index, [place, fields]] of Object.entries(places).entries()) {
    workspace.tool(`wipe-${index}`, { risk: 'destructive-local', command: ['true'], ...fields });
    workspace.tools('run', `wipe-${index}`);
    await user.see(`It will run this command ${place}`);
  }
  assert.doesNotMatch(await page.innerText('main'), /this machine/);
});

scene(
  'a proposed definition is shown as a difference, and approved only where edits are',
  async ({ page, workspace, user }) => {
    workspace.tools('add', 'ops');
    workspace.write('tools.d/job.yaml', '# Nightly.\n\nscript: echo old\n');
    await workspace.serveWith();
    const { url, token } = workspace.announced;
    const source = await fetch(`${url}/api/tools/job/source`, { headers: { Authorization: `Bearer ${token}` } });
    const text = '# Nightly.\n\nscript: echo "a\\\\b\u200b" \n';
    const input = { name: 'job', text, etag: (await source.json()).etag };
    workspace.tools('run', 'ops.write', '--input', JSON.stringify(input));
    await user.open('approvals');
    await user.see('It will change tools.d/job.yaml:');
    assert.deepEqual(await page.locator('.plan del').allTextContents(), ['script: echo old']);
    assert.deepEqual(await page.locator('.plan ins').allTextContents(), ['script: echo "a\\\\b\\u{200b}"\\u{20}']);
    await user.see('was not started with --allow-edit. So it can only be approved in a terminal');
    assert.equal(await user.button('Approve').count(), 0);

    await workspace.stop();
    await workspace.serve();
    await user.press('Approve');
    await until(() => workspace.read('tools.d/job.yaml') === text);
    workspace.tools('run', 'ops.write', '--name', 'fresh', '--text', 'script: echo new');
    await user.see('It will add tools.d/fresh.yaml:');
  },
);
