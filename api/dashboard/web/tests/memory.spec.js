import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { button, cli, confirm, dialog, expect, field, inspect, link, REPO, signIn, test } from './deck.js';

const tab = (page, name) => link(page.getByRole('navigation', { name: 'Views of memory' }), name).click();

test('a lesson is hinted at, told to the next Flight, found and forgotten', async ({ page }) => {
  const first = await cli('run', 'Round the invoice totals', '--agent', 'cmd:echo 1.005 > totals');
  await cli('reject', first.attempts[0].shortId, '--reason', 'Invoice totals are <b>whole</b> cents');
  await expect.poll(() => cli('memory', 'list')).toHaveLength(1);

  await signIn(page);
  await button(page, 'New Flight').first().click();
  await field(dialog(page), 'Prompt').fill('Show invoice totals');
  await expect(dialog(page)).toContainText(/This looks familiar: .*<b>whole<\/b> cents/);
  await inspect(page, 'familiar');
  await field(dialog(page), 'Prompt').fill('Paint the header blue');
  await expect(dialog(page)).not.toContainText('familiar');
  await confirm(page, 'Launch 1 agent', { Prompt: 'Export invoice totals', 'Agent 1': 'cmd:echo 100 > totals' });

  await link(page, '1 memory hit').click();
  const told = page.getByRole('region', { name: 'What its agents were told' });
  await expect(told.getByRole('listitem')).toContainText('whole</b> cents');
  await told.getByText('word for word').click();
  await inspect(page, 'told');
  await link(told, first.shortId).click();
  await expect(page.getByRole('list', { name: 'Lessons' })).toContainText('whole</b> cents');

  await tab(page, 'Track record');
  await expect(page.getByRole('row', { name: /1\.005/ })).toContainText('0% (0 of 1)');
  await tab(page, 'Search');
  await field(page, 'Search memory').fill('invoices');
  await expect(page.getByRole('listitem')).toHaveCount(3);
  await inspect(page, 'search');
  await field(page, 'Kind').selectOption('LESSON');
  await expect(page.getByRole('listitem')).toHaveCount(1);
  await page.getByRole('listitem').getByRole('link').click();
  await page.getByRole('button', { name: /^Forget R-/ }).click();
  await confirm(page, 'Forget');
  await tab(page, 'Memories');
  await button(page, 'Remember something').click();
  await confirm(page, 'Remember', { Text: 'Staging sleeps at night' });
  await expect(page.getByRole('heading', { level: 2 })).toHaveText(['Staging sleeps at night']);
  await inspect(page, 'memories');
});

test('patterns, notes and settings are kept', async ({ page }) => {
  await cli('pattern', 'add', 'Amounts are integers');
  await signIn(page);
  await link(page, 'Memory').first().click();
  await tab(page, 'Patterns');
  await page.getByRole('button', { name: /^Pin L-/ }).click();
  await page.getByRole('button', { name: /^Edit L-/ }).click();
  await confirm(page, 'Save', { 'What it says': 'Amounts are cents' });
  await expect(page.getByRole('row').last()).toContainText(/Amounts are cents Pinned.*80%/);
  await inspect(page, 'patterns');
  await page.getByRole('button', { name: /^Retire L-/ }).click();
  await expect(page.getByText('No patterns')).toBeVisible();

  await tab(page, 'Notes');
  await button(page, 'Write a note').click();
  await confirm(page, 'Save', { Title: 'Billing', Text: 'See [[Rounding]].' });
  const folder = `${REPO}/.agents/memory`;
  mkdirSync(`${folder}/money`);
  writeFileSync(`${folder}/money/half.md`, '# Rounding\nHalf to even.');
  writeFileSync(`${folder}/broken.md`, '---\ntitle: [\n---\n');
  await expect(page.getByText(/broken\.md/i)).toBeVisible();
  await inspect(page, 'notes');
  await link(page, 'Rounding').click();
  await expect(link(page, 'Billing')).toBeVisible();
  await button(page, 'Edit').click();
  await field(dialog(page), 'Text').fill('Half up.');
  writeFileSync(`${folder}/money/half.md`, '# Rounding\nTowards zero.');
  await button(dialog(page), 'Save').click();
  await expect(dialog(page).getByRole('alert')).toContainText('changed');
  await expect(field(dialog(page), 'Text')).toHaveValue('Half up.');
  await page.keyboard.press('Escape');
  await button(dialog(page), 'Close').last().click();
  await expect(page.locator('.prose')).toContainText('Towards zero.');
  await button(page, 'Archive').click();
  await expect(button(page, 'Restore')).toBeVisible();
  expect(readFileSync(`${folder}/money/half.md`, 'utf8')).toMatch(/archived: true[^]*Towards zero/);

  await tab(page, 'Settings');
  await button(page, 'Change').click();
  await confirm(page, 'Save', { 'Characters in a brief': '900' });
  await expect(page.getByText('Up to 900 characters')).toBeVisible();
  await field(page, 'Whose memory').selectOption('global');
  await tab(page, 'Patterns');
  await button(page, 'Add a pattern').click();
  await confirm(page, 'Add', { 'What it says': 'Reply briefly' });
  expect(await cli('pattern', 'list', '--global')).toMatchObject([{ text: 'Reply briefly' }]);
});
