import { button, cli, confirm, dialog, expect, inspect, link, REPO, signIn, test } from './deck.js';

test('a request becomes a rule, which is listed and removed', async ({ page }) => {
  const flight = await cli('run', 'Tag it', '--agent', 'anthropic', '--detach');
  await signIn(page, flight.shortId);
  await button(page, 'Allow by rule').click();
  await expect(dialog(page).getByText('git tag …')).toBeVisible();
  await confirm(page, 'Allow by rule');
  await expect(page.getByText('Tagged').first()).toBeVisible();

  await link(page, 'Settings').click();
  await link(page, 'Rules').click();
  await button(page, 'Add a rule').click();
  await dialog(page).locator('[name=projectPath]').fill(REPO);
  await confirm(page, 'Add', { Allows: 'npm test' });
  await expect(page.getByRole('cell', { name: 'npm test …', exact: true })).toBeVisible();
  await inspect(page, 'rules');
  await button(page, 'Remove git tag …').click();
  await expect(button(page, 'Remove git tag …')).toHaveCount(0);
  expect((await cli('rule', 'list')).map(({ allows }) => allows)).toEqual(['npm test …']);

  await link(page, 'Agents').click();
  await button(page, 'Test anthropic').click();
  await button(dialog(page), 'Test').click();
  await expect(dialog(page).getByText('Done', { exact: true })).toBeVisible();
  await expect(dialog(page).getByText('env:ANTHROPIC_API_KEY')).toBeVisible();
});
