// What every spec uses: the real command line and API, and a watch for errors in the page.

import AxeBuilder from '@axe-core/playwright';
import { test as base, expect } from '@playwright/test';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

export const { PROGRAM, REPO, SANDBOX } = process.env;

export const test = base.extend({
  /** Patterns of the console's errors that a test causes on purpose. Any other fails it. */
  expectedErrors: [
    async ({ context }, use) => {
      const [errors, expected] = [[], []];
      context.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
      context.on('weberror', (error) => errors.push(error.error().stack));
      context.on('request', (request) => /^http:\/\/127\.0\.0\.1:/.test(request.url()) || errors.push(request.url()));
      await use(expected);
      expect(errors.filter((error) => !expected.some((pattern) => pattern.test(error)))).toEqual([]);
    },
    { auto: true },
  ],
});

export { expect };

export async function shell(program, ...args) {
  return (await promisify(execFile)(program, args, { cwd: REPO })).stdout.trim();
}

export async function cli(...args) {
  return JSON.parse(await shell(PROGRAM, '--json', ...args));
}

export function server() {
  return JSON.parse(readFileSync(`${SANDBOX}/data/server.json`, 'utf8'));
}

export async function api(query, variables) {
  const { url, token } = server();
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const reply = await fetch(`${url}/graphql`, { method: 'POST', headers, body: JSON.stringify({ query, variables }) });
  const { data, errors } = await reply.json();
  expect(errors).toBeUndefined();
  return data;
}

export async function signIn(page, ...args) {
  const { url } = await cli('open', ...args);
  await page.goto(url);
  await expect(page).not.toHaveURL(/sign-in/);
  return url;
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const link = (within, name) => within.getByRole('link', { name, exact: true });
export const field = (within, label) => within.getByLabel(label, { exact: true });
export const dialog = (page) => page.getByRole('dialog').last();

/** Fills in the open dialog, submits it, and waits for it to close. */
export async function confirm(page, name, fields = {}) {
  const open = await dialog(page).elementHandle();
  for (const [label, value] of Object.entries(fields)) await field(dialog(page), label).fill(value);
  await button(dialog(page), name).click();
  await open.waitForElementState('hidden');
}

/** A dialog keeps what was known when it opened, so this waits until the result is proven. */
export async function openAccept(within) {
  await expect(button(within, 'Accept')).toHaveClass(/primary/);
  await button(within, 'Accept').click();
}

/** Chooses from the menu in `within`. */
export async function choose(within, name) {
  await within.locator('.menu > summary').first().click();
  await button(within, name).click();
}

/** Fails on a serious axe finding, or if the page scrolls sideways. It also saves a screenshot, where those are wanted. */
export async function inspect(page, name) {
  await expect(page.locator('.loading')).toHaveCount(0);
  const folder = process.env.FLIGHTDECK_TEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, caret: 'initial' });
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ preload: false, resultTypes: ['violations'] })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  const found = serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
  expect.soft(found, name).toEqual([]);
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), name).toBe(0);
}
