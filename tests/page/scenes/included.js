import assert from 'node:assert/strict';
import { scene, until } from '../harness.js';

scene('an included task names its file, and is edited only where it is extended', async ({ page, workspace, user }) => {
  workspace.write('tools.yaml', 'include: [web/package.json]');
  workspace.write('web/package.json', JSON.stringify({ scripts: { build: 'true' } }));
  await user.open('tools');
  await user.follow('web.build');
  await user.see('task of web/package.json');
  assert.equal(await page.getByRole('link', { name: 'Edit' }).count(), 0);
  workspace.write('tools.d/careful.yaml', 'extends: web.build\napproval: confirm\n');
  await user.follow('Edit');
  await user.see('tools.d/careful.yaml');
  await user.see('no problems');
});

scene(
  "an included folder's tool says where it runs, and is mended in its own file",
  async ({ page, workspace, user }) => {
    workspace.write('tools.yaml', 'include: [api]');
    workspace.write('api/tools.d/wipe.yaml', 'risk: destructive-local\ncommand: [touch, wiped]\n');
    workspace.write('api/tools.d/odd.yaml', 'qurey: SELECT 1\n');
    workspace.tools('run', 'api.wipe');
    await user.open('approvals');
    await user.see(`It will run this command in ${workspace.root}/api:`);
    await user.press('Approve');
    await until(() => workspace.has('api/wiped'));

    await user.follow('Status');
    await user.follow('See the file');
    await page.getByLabel('Definition').fill('query: SELECT 1\n');
    await user.press('Save');
    await user.button('Run').waitFor();
    assert.equal(workspace.read('api/tools.d/odd.yaml'), 'query: SELECT 1\n');

    await user.follow('Edit');
    await user.see('api/tools.d/odd.yaml');
    workspace.remove('api/tools.d/odd.yaml');
    await user.see('as tools.d/api.odd.yaml. That is outside api');
  },
);
