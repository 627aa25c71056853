// With a real Gitea, on which a mirrored title has been changed on both sides.

import { button, choose, cli, confirm, expect, inspect, link, signIn, test } from './deck.js';

test('a conflict is shown on the board, and a pull request is opened', async ({ page }) => {
  await signIn(page);
  await link(page, 'Issues').click();
  const conflict = page.getByRole('group', { name: 'Conflicts' }).getByRole('row').last();
  await expect(conflict.getByRole('cell')).toHaveText([
    '#1',
    'Title',
    'Newer here',
    'Older there',
    'Here',
    'Acknowledge',
  ]);
  await inspect(page, 'conflict');
  await button(conflict, 'Acknowledge').click();
  await expect(page.getByRole('group', { name: 'Conflicts' })).toHaveCount(0);

  await signIn(page, (await cli('run', 'Add a greeting', '--agent', 'cmd:echo hello > greeting')).shortId);
  await choose(page.getByRole('article'), 'Open a pull request');
  await confirm(page, 'Push and open');
  await expect(page.getByRole('link', { name: /Draft pull request #\d/ })).toHaveAttribute('href', /\/pulls\/\d$/);
});

test('a connection is tested, added and removed', async ({ page }) => {
  await signIn(page);
  await link(page, 'Settings').click();
  await link(page, 'Forges').click();
  await button(page, 'Test it').click();
  await expect(page.getByText('It answers', { exact: true })).toBeVisible();
  await button(page, 'Connect a repository').click();
  await confirm(page, 'Connect', {
    Name: 'spare',
    'API address': 'http://127.0.0.1:9',
    Repository: 'a/b',
    'Where its token is': 'env:NOT_SET',
  });
  await expect(page.locator('.toasts')).toContainText('NOT_SET');
  await inspect(page, 'forges');
  await button(page, 'Remove spare').click();
  await confirm(page, 'Remove');
  await expect(page.getByRole('region', { name: 'spare' })).toHaveCount(0);
});
