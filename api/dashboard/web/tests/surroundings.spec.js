// Hostile text, settings, the monitor, keys, themes and phones.

import { writeFileSync } from 'node:fs';
import { button, cli, confirm, dialog, expect, field, inspect, link, SANDBOX, signIn, test } from './deck.js';

const MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
const ESCAPES = '\x1b[31mred\x1b]0;title\x07 \u202eevil';
const SHOWN = `${MARKUP} ␛[31mred␛]0;title␇ \\u{202e}evil`;

test('markup and escapes show as text, everywhere', async ({ page, expectedErrors }) => {
  const hostile = `${MARKUP} ${ESCAPES}`;
  const markdown = `${hostile}\n\nsafe &#x202e;gnp.exe [run](javascript:window.ran=1) ![pixel](https://example.com/pixel.png)`;
  writeFileSync(`${SANDBOX}/hostile`, `${markdown}\n`);
  const flight = await cli(
    'run',
    hostile,
    '--agent',
    "cmd:tee '<b>.md' hostile.md < $SANDBOX/hostile; echo in hostile.md",
  );
  await cli('issue', 'create', MARKUP, '--description', markdown);

  await signIn(page, flight.shortId);
  await expect(page.locator('.objective')).toHaveText(SHOWN);
  await expect(page.getByRole('heading', { level: 1 })).toContainText('<img src=x onerror');
  await expect(page.locator('.stream').first()).toContainText(SHOWN);
  await button(page, 'hostile.md').click();
  await expect(dialog(page)).toContainText(SHOWN);
  await page.keyboard.press('Escape');
  await link(page, 'Review').click();
  await expect(page.getByRole('region', { name: '<b>.md' })).toContainText(SHOWN);
  await link(page, 'Issues').click();
  await link(page, MARKUP).click();
  await expect(dialog(page).locator('.prose')).toContainText(SHOWN);
  await expect(dialog(page).locator('.prose').getByRole('link')).toHaveText(['pixel']);
  await expect(dialog(page).locator('.prose')).toContainText('safe \\u{202e}gnp.exe');
  await expect(dialog(page).locator('img, script')).toHaveCount(0);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();

  // Were markup to get in after all, the policy would still keep it from running.
  expectedErrors.push(/Content Security Policy/, /status of 404/);
  const violated = await page.evaluate((markup) => {
    document.body.insertAdjacentHTML('beforeend', markup);
    return new Promise((resolve) =>
      addEventListener('securitypolicyviolation', (event) => resolve(event.effectiveDirective)),
    );
  }, MARKUP);
  expect([violated, await page.evaluate(() => window.ran)]).toEqual(['script-src-attr', undefined]);
});

test('agents, profiles and tokens are set up', async ({ page }) => {
  await signIn(page);
  await link(page, 'Settings').click();
  await button(page, 'Add an agent').click();
  await field(page, 'Kind').selectOption('custom');
  await confirm(page, 'Save', {
    Name: 'local',
    Model: 'small',
    'API address': 'http://127.0.0.1:9/v1',
    'Where its key is': 'env:LOCAL_KEY',
  });
  await button(page, 'Change local').click();
  await confirm(page, 'Save', { Model: 'large', Variables: 'REGION=eu' });
  await button(page, 'Check their logins').click();
  await expect(page.getByRole('row', { name: /^local/ })).toContainText(/large.*Missing key/);
  await inspect(page, 'agents');
  expect((await cli('agent', 'list')).find(({ name }) => name === 'local')).toMatchObject({
    key: 'env:LOCAL_KEY',
    variables: [{ name: 'REGION', value: 'eu' }],
  });

  await link(page, 'Profiles').click();
  await button(page, 'Add a profile').click();
  await field(page, 'Bash').uncheck();
  await confirm(page, 'Save', { Name: 'scribe', Instructions: 'Write plainly.' });
  await expect(page.getByRole('row', { name: /^scribe/ })).toContainText('Edit file, Web fetch');
  await inspect(page, 'profiles');
  await button(page, 'Delete scribe').click();
  await confirm(page, 'Delete');
  await expect(page.getByRole('row', { name: /^scribe/ })).toHaveCount(0);

  await link(page, 'Tokens').click();
  await button(page, 'Make a token').click();
  await confirm(page, 'Make it', { Name: 'wallboard' });
  await expect(field(page, 'Secret')).toHaveValue(/^fdk_/);
  await page.keyboard.press('Escape');
  await button(page.getByRole('row', { name: /^wallboard/ }), 'Revoke').click();
  await confirm(page, 'Revoke');
  await expect(page.getByRole('row', { name: /^wallboard/ })).toContainText('Revoked');
  await inspect(page, 'tokens');
});

test('the monitor follows, and offers no action', async ({ page }) => {
  await signIn(page, '--monitor', '--scope', 'admin');
  await cli(
    'run',
    'Tidy the imports',
    '--agent',
    'cmd:touch a; echo Sorted 14 files',
    '--agent',
    'cmd:touch b; echo Done',
    '--check',
    'test -e a',
  );
  await expect(page.getByRole('article').filter({ hasText: 'Tidy the imports' })).toContainText('Checks failed');
  await expect(page.getByRole('button')).toHaveCount(0);
  await inspect(page, 'monitor');
  await link(page, 'Tidy the imports').click();
  await expect(page.getByRole('log').first()).toContainText('Sorted 14 files');
  await expect(page.locator('button, textarea')).toHaveCount(0);
});

test('keys reach every page, and the theme is kept', async ({ page }) => {
  await signIn(page);
  await expect(page.getByRole('link', { name: 'Tidy the imports' })).toBeVisible();
  await page.keyboard.press('j');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Tidy the imports');
  await inspect(page, 'flight-light');
  await page.keyboard.press('2');
  await expect(page.getByRole('region', { name: 'a', exact: true })).toBeVisible();
  await inspect(page, 'review-light');
  await page.keyboard.press('/');
  await page.keyboard.type('nothing gi');
  await expect(page.getByText('No Flight matches')).toBeVisible();
  await field(page, 'Search Flights').blur();
  await page.keyboard.type('gi');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Issues');
  await page.keyboard.press('Shift+?');
  await expect(dialog(page)).toContainText('Launch a Flight');
  await page.keyboard.press('Escape');

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button(page, 'Switch between light and dark').click();
  await page.reload();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Issues');
  expect(await background()).not.toBe(light);
});

test.describe('on a phone', () => {
  test.use({ viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true });

  test('it can be installed, and a result reviewed and rejected', async ({ page, context }) => {
    await signIn(page);
    const { installabilityErrors } = await (await context.newCDPSession(page)).send('Page.getInstallabilityErrors');
    // Playwright's windows are all private ones.
    expect(installabilityErrors.map(({ errorId }) => errorId).filter((id) => id !== 'in-incognito')).toEqual([]);
    await page.getByRole('link', { name: 'Tidy the imports' }).tap();
    await expect(page.getByRole('navigation', { name: 'Flights', exact: true })).toBeHidden();
    await expect(page.getByRole('log').first()).toContainText('Sorted 14 files');
    await inspect(page, 'phone');
    await link(page, 'Review').tap();
    await button(page, 'Reject').last().tap();
    await inspect(page, 'phone-dialog');
    await confirm(page, 'Reject');
    await expect(page.getByRole('list', { name: 'Ranking' })).toContainText('Rejected');
    await page.locator('a.back').tap();
    await expect(page.getByRole('navigation', { name: 'Flights', exact: true })).toBeVisible();
  });
});
