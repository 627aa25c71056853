import { readFileSync, writeFileSync } from 'node:fs';
import { button, choose, cli, confirm, dialog, expect, field, inspect, link, REPO, signIn, test } from './deck.js';

const { ROOT, SSH_PORT, SSH_KEY, SSH_FINGERPRINT } = process.env;
const panel = (page, name) => page.getByRole('region', { name, exact: true });

async function type(pane, line) {
  await pane.locator('.screen').click();
  await pane.page().keyboard.type(`${line}\n`);
}

test('hosts are added and looked through, and an attempt on one gets a terminal', async ({ page }) => {
  await signIn(page);
  await link(page, 'Hosts').click();
  await expect(panel(page, 'far')).toContainText('Ready');
  await button(page, 'Add an SSH host').click();
  await confirm(page, 'Add', { Name: 'box', Address: 'worker@127.0.0.1', Port: SSH_PORT, 'Private key': SSH_KEY });
  await button(panel(page, 'box'), 'Pin its key').click();
  await expect(field(dialog(page), 'It shows')).toHaveValue(SSH_FINGERPRINT);
  await confirm(page, 'Trust it');
  await expect(panel(page, 'box')).toContainText('Ready');
  await button(page, 'Enrol a worker').click();
  await field(dialog(page), 'Name').fill('next');
  await button(dialog(page), 'Enrol').click();
  await expect(dialog(page)).toContainText('flightdeck worker --name next');
  await page.keyboard.press('Escape');
  await expect(panel(page, 'next')).toContainText('Away');
  await inspect(page, 'hosts');

  writeFileSync(`${ROOT}/note`, 'from far away');
  await button(panel(page, 'far'), 'Files').click();
  await button(dialog(page), 'note').click();
  await expect(dialog(page)).toContainText('from far away');
  await field(dialog(page), 'Path').fill(REPO);
  await page.keyboard.press('Enter');
  await expect(dialog(page)).toContainText("outside the worker's roots");
  await page.keyboard.press('Escape');

  await page.keyboard.press('n');
  await field(dialog(page), 'Agent 1').fill('cmd:echo albatross > made');
  await confirm(page, 'Launch 1 agent', { Prompt: 'Work there', Project: REPO, Host: 'box' });
  const tile = page.getByRole('article');
  await expect(tile).toContainText(/Reviewing.*on box/);
  await choose(tile, 'Open a terminal there');
  await type(page.locator('.pane'), 'cat made');
  await expect(page.locator('.screen')).toContainText('albatross');
});

test('a workspace keeps its panes, and its terminal has several viewers', async ({ page, context }) => {
  const { attempts } = await cli('run', 'Say hello', '--agent', 'cmd:echo Hello from the agent');
  await signIn(page);
  await link(page, 'Workspaces').click();
  await button(page, 'New workspace').click();
  await confirm(page, 'Create', { Name: 'Desk', Project: REPO });
  await choose(page, 'Add a file');
  await confirm(page, 'Add', { Path: 'README.md' });
  await choose(page, 'Add a conversation');
  await confirm(page, 'Add', { 'Conversation or attempt': attempts[0].shortId });
  await expect(panel(page, 'Pane 1')).toContainText('Dormant');
  await field(page, 'Layout').selectOption('3');
  await button(page, 'Open').click();
  await expect(panel(page, 'Pane 2')).toContainText('three');
  await expect(panel(page, 'Pane 3')).toContainText('Hello from the agent');

  // Its letters are also the page's shortcuts.
  await type(panel(page, 'Pane 1'), String.raw`printf '\033[38;2;90;200;140mgf n%s\033[0m\n' $((6 * 7)); stty size`);
  await expect(page.locator('.screen').getByText('gf n42')).toHaveCSS('color', 'rgb(90, 200, 140)');
  await expect(page.locator('.screen')).toContainText(`${await page.locator('.xterm-rows > div').count()} `);
  await page.keyboard.press('Control+]');
  await expect(page.locator('.screen')).toBeFocused();
  await inspect(page, 'workspace');

  const other = await context.newPage();
  await other.goto(page.url());
  await expect(other.locator('.screen')).toContainText('gf n42');
  await type(panel(other, 'Pane 1'), 'exit 3');
  await expect(panel(page, 'Pane 1')).toContainText('exited with 3');
  await page.setViewportSize({ width: 390, height: 800 });
  await button(page, 'Start what has ended').click();
  await expect(panel(page, 'Pane 1')).toContainText('running');
  await inspect(page, 'workspace-phone');
});

test('a conflict of a sync shows both sides, and either can be kept', async ({ page }) => {
  await signIn(page);
  await link(page, 'Hosts').click();
  await link(page, 'Syncs').click();
  await button(page, 'Start a sync').click();
  await confirm(page, 'Start', { Project: REPO, Host: 'far', 'The folder there': `${ROOT}/copy`, Scopes: 'README.md' });
  await expect(page.getByRole('region')).toContainText('1 file of README.md');
  await choose(page, 'Pause');
  await expect(page.getByRole('region')).toContainText('Paused');
  writeFileSync(`${REPO}/README.md`, 'written here');
  writeFileSync(`${ROOT}/copy/README.md`, 'written there');
  await button(page, 'Sync now').click();
  await page.getByText('README.md: changed on both sides').click();
  await expect(page.getByRole('region')).toContainText(/written here.*written there/);
  await inspect(page, 'sync');
  await button(page, "Keep far's").click();
  await expect(page.getByRole('region')).not.toContainText('conflict');
  expect(readFileSync(`${REPO}/README.md`, 'utf8')).toBe('written there');
});
