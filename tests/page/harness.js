// Each scene gets a scratch workspace, a real `tools serve` and a fresh tab of the one browser.
//
// TOOLS_TEST_BINARY   the binary; by default the debug build
// TOOLS_TEST_BROWSER  chromium (the default) or firefox
// TOOLS_TEST_SOURCES  if set, the page's files come from src/serve/page, so that a change needs no new build

import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium, firefox } from 'playwright-core';

/** @import { Locator, Page } from 'playwright-core' */

export const MARKUP = '<img src=x><b>bold</b>';
export const PHONE = { width: 360, height: 740 };

const REPOSITORY = join(import.meta.dirname, '../..');
const BINARY = process.env.TOOLS_TEST_BINARY ?? join(REPOSITORY, 'target/debug/tools');
const PATIENCE_MS = 30_000;

/** @param {string} program */
const installed = (program) => execFileSync('sh', ['-c', 'command -v "$0"', program], { encoding: 'utf8' }).trim();

export const DOWNLOADS = mkdtempSync(join(tmpdir(), 'page-downloads-'));

const browser = await (process.env.TOOLS_TEST_BROWSER === 'firefox'
  ? firefox.launch({ channel: 'moz-firefox', executablePath: installed('firefox-esr'), downloadsPath: DOWNLOADS })
  : chromium.launch({
      executablePath: installed('chromium'),
      downloadsPath: DOWNLOADS,
      args: ['--disable-gpu', '--disable-quic'],
    }));
after(async () => {
  await browser.close();
  rmSync(DOWNLOADS, { recursive: true });
});

/** Polls until `probe` gives something. @template T @param {() => T | Promise<T>} probe */
export async function until(probe) {
  for (const start = Date.now(); Date.now() - start < PATIENCE_MS; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting for ${probe}`);
}

class Workspace {
  #top = realpathSync(mkdtempSync(join(tmpdir(), 'page-')));
  /** @type {import('node:child_process').ChildProcess | undefined} */
  #server;
  root = join(this.#top, 'work');
  /** @type {Record<string, string>} */
  env = { PATH: '/usr/local/bin:/usr/bin:/bin', HOME: this.#top, TZ: 'UTC', TOOLS_NOW: '2026-03-25T12:00:00Z' };
  announced = { url: 'http://127.0.0.1:0', page: '', token: '' };

  constructor() {
    mkdirSync(join(this.root, 'tools.d'), { recursive: true });
  }

  /** @param {string} name @param {string} text */
  write(name, text = '') {
    mkdirSync(dirname(join(this.root, name)), { recursive: true });
    writeFileSync(join(this.root, name), text);
  }

  /** JSON is YAML too. @param {string} name @param {object} fields */
  tool = (name, fields) => this.write(`tools.d/${name}.yaml`, JSON.stringify(fields));
  /** @param {string} name @param {object} fields */
  trigger = (name, fields) => this.write(`triggers.d/${name}.yaml`, JSON.stringify(fields));
  /** @param {string} name */
  read = (name) => readFileSync(join(this.root, name), 'utf8');
  /** @param {string} name */
  has = (name) => existsSync(join(this.root, name));
  /** @param {string} name */
  remove = (name) => rmSync(join(this.root, name));

  /** What a command gives under `--json`. A run's record comes however it ended. @param {string[]} words */
  tools(...words) {
    const { stdout, stderr, error } = spawnSync(BINARY, ['--json', ...words], {
      cwd: this.root,
      env: this.env,
      encoding: 'utf8',
      // The record of a run with 1,000 steps is larger than Node's default of 1 MiB.
      maxBuffer: Infinity,
    });
    assert.ifError(error);
    const answer = JSON.parse(stdout || 'null');
    assert(answer && (answer.run_id || !answer.error), `tools ${words.join(' ')}: ${stdout}${stderr}`);
    return answer;
  }

  /** As `tools`, at another time. @param {string} time @param {string[]} words */
  toolsAt(time, ...words) {
    const now = this.env.TOOLS_NOW;
    this.env.TOOLS_NOW = time;
    const answer = this.tools(...words);
    this.env.TOOLS_NOW = now;
    return answer;
  }

  /** @param {string[]} flags */
  serve = (...flags) => this.serveWith('--allow-edit', ...flags);

  /** On the same port as last time. @param {string[]} flags */
  async serveWith(...flags) {
    const words = ['--json', 'serve', '--port', new URL(this.announced.url).port, ...flags];
    const server = spawn(BINARY, words, { cwd: this.root, env: this.env, stdio: ['ignore', 'pipe', 'ignore'] });
    this.#server = server;
    let printed = '';
    server.stdout.on('data', (text) => {
      printed += text;
    });
    await until(() => printed.endsWith('}\n'));
    this.announced = JSON.parse(printed);
    assert(this.announced.url, printed);
  }

  /** Starts a run through the server, and gives its id. @param {string} tool */
  async start(tool) {
    const { url, token } = this.announced;
    const init = { method: 'POST', headers: { Authorization: `Bearer ${token}` } };
    return (await (await fetch(`${url}/api/tools/${tool}/run?wait=false`, init)).json()).run_id;
  }

  /** @param {'SIGSTOP' | 'SIGCONT'} name */
  signal = (name) => this.#server?.kill(name);

  async stop() {
    this.signal('SIGCONT');
    if (this.#server?.kill()) await once(this.#server, 'exit');
    this.#server = undefined;
  }

  async discard() {
    // Lets every tool that waits for a file end, which the server would otherwise wait for.
    this.write('end');
    await this.stop();
    rmSync(this.#top, { recursive: true, maxRetries: 3 });
  }
}

/** A script that goes on until a file is there. @param {string} file @param {string} meanwhile */
export const waitingFor = (file, meanwhile = ':') =>
  `until [ -e ${file} ] || [ -e end ]; do ${meanwhile}; sleep 0.05; done`;

/** The tabs whose next load is the scene's own doing. @type {Set<Page>} */
const reloading = new Set();

/** @param {Page} page @param {Workspace} workspace */
function userOf(page, workspace) {
  /** @param {string} name @param {Page | Locator} within */
  const button = (name, within = page) => within.getByRole('button', { name, exact: true }).first();
  return {
    button,
    /** Starts the server if need be, opens the address that it printed, and goes on from there. */
    async open(path = '') {
      if (!workspace.announced.page) await workspace.serve();
      await page.goto(workspace.announced.page);
      await page.getByText('Live', { exact: true }).waitFor();
      assert(!page.url().includes('token'));
      await this.visit(path);
    },
    /** @param {string} path */
    visit: (path) => page.evaluate((path) => location.assign(`#/${path}`), path),
    /** As by a link. @param {string} token */
    signIn: (token) => page.evaluate((token) => location.assign(`#token=${token}`), token),
    async reload() {
      reloading.add(page);
      await page.reload();
    },
    back: () => page.evaluate(() => history.back()),
    /** @param {string} name @param {Page | Locator} [within] */
    press: (name, within) => button(name, within).click(),
    /** @param {string} name */
    follow: (name) => page.getByRole('link', { name }).first().click(),
    /** @param {string | RegExp} text @param {Page | Locator} within */
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    /** @param {string | RegExp} text */
    miss: (text) => page.getByText(text).first().waitFor({ state: 'detached' }),
    /** Fails unless each is drawn whole, within its own box and the screen. @param {Locator} elements */
    async seeWhole(elements) {
      await elements.first().waitFor();
      const cut = await elements.evaluateAll((all) =>
        all.flatMap((element) => {
          const range = document.createRange();
          range.selectNodeContents(element);
          const text = range.getBoundingClientRect();
          const box = element.getBoundingClientRect();
          const isWhole =
            text.width > 0 && text.left >= box.left - 1 && text.right <= Math.min(box.right + 1, innerWidth);
          return isWhole ? [] : [element.textContent];
        }),
      );
      assert.deepEqual(cut, []);
    },
    /** @param {Locator} element */
    hasFocus: (element) => element.evaluate((it) => it === document.activeElement),
    /** The middle of a button once it takes clicks, for a pointer that then stays put. @param {Locator} element */
    async aimAt(element) {
      await element.click({ trial: true });
      const box = await element.boundingBox();
      assert(box);
      return /** @type {const} */ ([box.x + box.width / 2, box.y + box.height / 2]);
    },
  };
}

/** Notes uncaught errors, refused content, requests to other sites and reloads. @param {Page} page @param {Workspace} workspace */
function watch(page, workspace) {
  /** @type {string[]} */
  const faults = [];
  let loads = 0;
  page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
  page.on('console', (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));
  page.on('load', () => {
    if (page.url() !== 'about:blank' && !reloading.delete(page) && ++loads > 1)
      faults.push('the page was loaded again');
  });
  page.on('request', (request) => {
    const isOwn = [`${workspace.announced.url}/`, 'data:', 'blob:'].some((start) => request.url().startsWith(start));
    if (!isOwn) faults.push(request.url());
  });
  return faults;
}

/** @param {Page} page */
function serveSources(page) {
  return page.route(/:\d+\/(page\/.*|#.*)?$/, (route) => {
    const file = new URL(route.request().url()).pathname.slice('/page/'.length) || 'index.html';
    return route.fulfill({ path: join(REPOSITORY, 'src/serve/page', file) });
  });
}

/**
 * @param {string} name
 * @param {(stage: {page: Page, workspace: Workspace, user: ReturnType<typeof userOf>}) => Promise<void>} play
 */
export function scene(name, play) {
  test(name, async () => {
    const workspace = new Workspace();
    const page = await browser.newPage({ locale: 'en-GB' });
    const faults = watch(page, workspace);
    page.setDefaultTimeout(PATIENCE_MS);
    if (process.env.TOOLS_TEST_SOURCES) await serveSources(page);
    try {
      await play({ page, workspace, user: userOf(page, workspace) });
      assert.deepEqual(faults, []);
    } catch (error) {
      console.log(faults, (await page.innerText('body')).slice(0, 3000));
      throw error;
    } finally {
      await page.close();
      await workspace.discard();
    }
  });
}
