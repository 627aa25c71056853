// Staying current: other tabs, a server that goes away, a redaction, and a sign-in that ends.

import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import {
  button,
  cli,
  confirm,
  dialog,
  expect,
  field,
  inspect,
  link,
  PROGRAM,
  REPO,
  SANDBOX,
  server,
  signIn,
  test,
} from './deck.js';

const OUTAGE = /ERR_CONNECTION_(REFUSED|RESET)|ERR_EMPTY_RESPONSE|WebSocket connection/;
const mark = (name) => writeFileSync(`${SANDBOX}/${name}`, '');

test('a second tab follows without a reload, also across a restart', async ({ page, context, expectedErrors }) => {
  await signIn(page);
  const second = await context.newPage();
  await second.goto(server().url);
  await expect(second.getByText('No Flights yet')).toBeVisible();
  await second.evaluate(() => (window.wasNeverReloaded = true));

  await button(page, 'New Flight').click();
  const script = 'for step in one two three; do echo $step; until [ -e $SANDBOX/$step ]; do sleep 0.05; done; done';
  await confirm(page, 'Launch 1 agent', { Prompt: 'Count aloud', Project: REPO, 'Agent 1': `cmd:${script}` });
  await second.getByRole('link', { name: 'Count aloud' }).click();
  const printed = () =>
    second
      .locator('.stream')
      .allTextContents()
      .then((pieces) => pieces.join(''));
  await expect.poll(printed).toBe('one\n');

  expectedErrors.push(OUTAGE);
  const { pid, url } = server();
  process.kill(pid, 'SIGKILL');
  await expect(second.getByText('The connection is lost')).toBeVisible();
  await field(page, 'Message the agent').fill('Typed in the dark');
  await button(page, 'Send').click();
  await expect(page.locator('.composer').getByRole('alert')).toContainText('The server did not answer');
  await expect(field(page, 'Message the agent')).toHaveValue('Typed in the dark');
  await inspect(page, 'lost');

  mark('one');
  process.env.FLIGHTDECK_LISTEN = new URL(url).host;
  await cli('create', 'Made while they were away');
  expect(server().url).toBe(url);
  await expect(second.getByRole('link', { name: 'Made while they were away' })).toBeVisible();
  await expect(second.getByText('The connection is lost')).toHaveCount(0);
  await expect.poll(printed).toBe('one\ntwo\n');
  mark('two');
  await expect.poll(printed).toBe('one\ntwo\nthree\n');
  mark('three');
  await expect(second.getByRole('article')).toContainText('Reviewing');

  await button(page, 'Send').click();
  await expect(second.getByText('Typed in the dark')).toHaveCount(1);
  await expect(field(page, 'Message the agent')).toHaveValue('');
  expect(await second.evaluate(() => window.wasNeverReloaded)).toBe(true);
});

test('a mutation whose answer is lost takes effect once when it is tried again', async ({ page, expectedErrors }) => {
  await signIn(page);
  await link(page, 'Issues').click();
  await button(page, 'New issue').click();
  await field(page, 'Title').fill('Only once');
  await field(dialog(page), 'Project').fill(REPO);
  expectedErrors.push(/ERR_FAILED/);
  await page.route('**/graphql', async (route) => {
    if (!route.request().postData().includes('createIssue')) return route.continue();
    await route.fetch();
    await route.abort();
  });
  await button(page, 'Create').click();
  await expect(dialog(page).getByRole('alert')).toContainText('did not answer');
  await page.unrouteAll();
  await confirm(page, 'Create');
  expect((await cli('issue', 'list')).map(({ title }) => title)).toEqual(['Only once']);
});

test('a redaction takes the secret off an open page', async ({ page }) => {
  const flight = await cli('run', 'Leak', '--agent', 'cmd:echo the key is hunter2-$((6*7))-hunter2');
  await signIn(page, flight.attempts[0].shortId);
  await expect(page.getByRole('log')).toContainText('hunter2-42-hunter2');
  expect(spawnSync(PROGRAM, ['log', 'redact', '--reason', 'It leaked'], { input: 'hunter2-42-hunter2' }).status).toBe(
    0,
  );
  await expect(page.getByRole('log')).toContainText('the key is [redacted]');
});

test('a notification tells of what needs a person, while the page is out of sight', async ({ page, context }) => {
  await context.grantPermissions(['notifications']);
  // Playwright gives every page the focus.
  await page.addInitScript(() => (document.hasFocus = () => false));
  await signIn(page);
  await page.getByRole('link', { name: /^Attention/ }).click();
  await expect(page.getByText('Notifications are on.')).toBeVisible();
  await expect(page.getByRole('region', { name: 'Waiting for you' })).toBeVisible();
  const { shortId } = (await cli('run', 'Be noticed', '--agent', 'cmd:touch noticed')).attempts[0];
  const shown = async () => (await (await navigator.serviceWorker.ready).getNotifications()).map(({ title }) => title);
  await expect.poll(() => page.evaluate(shown)).toContain(`${shortId}: Review`);

  await button(page, `Snooze ${shortId} for an hour`).click();
  await expect(page.getByRole('region', { name: 'Put aside' })).toContainText(shortId);
  await inspect(page, 'attention');
});

test('a link works once, and a revoked browser is signed out', async ({ page, browser, expectedErrors }) => {
  expectedErrors.push(/status of 401/);
  const used = await signIn(page);
  const stranger = await browser.newPage();
  await stranger.goto(used);
  await expect(stranger.getByText('This link has been used')).toBeVisible();
  await stranger.close();

  await cli('token', 'revoke', (await cli('token', 'list')).at(-1).name);
  await expect(page.getByText('Your sign-in has expired, or was revoked.')).toBeVisible();
  await inspect(page, 'sign-in');
  await field(page, 'Or paste a token').fill('fdk_wrong');
  await button(page, 'Sign in').click();
  await expect(page.getByRole('alert')).toContainText('unknown, revoked or expired');

  await field(page, 'Or paste a token').fill((await cli('token', 'create', 'auditor')).secret);
  await button(page, 'Sign in').click();
  await page.getByRole('link', { name: 'Count aloud' }).click();
  await expect(page.getByRole('article')).toContainText('Reviewing');
  await expect(page.getByRole('main').getByRole('button', { name: /Accept|New Flight|Send/ })).toHaveCount(0);
});
