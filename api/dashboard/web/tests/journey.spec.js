// The whole job, from an empty dashboard to a landed commit and back through its history.

import {
  button,
  cli,
  confirm,
  dialog,
  expect,
  field,
  inspect,
  link,
  openAccept,
  REPO,
  shell,
  signIn,
  test,
} from './deck.js';

const TASK = 'Cap the retry delay at 30 seconds';

test.use({ colorScheme: 'dark' });

test('launch, watch, answer, compare, comment, accept, land, and look back', async ({ page }) => {
  await signIn(page);
  await expect(page.getByText('No Flights yet')).toBeVisible();
  await inspect(page, 'empty');

  const attempt = (agent) => page.locator('.tile', { has: page.locator('header', { hasText: agent }) });
  const [claude, gpt, sly] = ['claude', 'openai', 'cmd:'].map(attempt);

  await test.step('launch', async () => {
    await page.keyboard.press('n');
    await field(page, 'Prompt').fill(`${TASK}\n\nAfter a long outage, clients wait for hours before they try again.`);
    await field(page, 'Project').fill(`${REPO}-misspelt`);
    await field(page, 'Agent 1').fill('claude:claude-sonnet-4-6');
    await button(page, 'openai').click();
    await field(page, 'Agent 2').fill('openai:gpt-5.2');
    await button(page, 'Another').click();
    await field(page, 'Agent 3').fill('cmd:sly-script');
    await field(page, 'Checks').fill('node --test');
    await page.getByText('Review, supervision and more').click();
    await field(page, 'Title').fill(TASK);
    await page.keyboard.press('Control+Enter');
    await expect(dialog(page).getByRole('alert')).toContainText('-misspelt');
    await expect(field(page, 'Checks')).toHaveValue('node --test');
    await inspect(page, 'launch');
    await confirm(page, 'Launch 3 agents', { Project: REPO });
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(TASK);
  });

  await test.step('watch, and answer a question and a prompt', async () => {
    await field(claude, '30 seconds').check();
    await expect(page).toHaveTitle(/^\(\d\) Flightdeck$/);
    await expect(gpt).toContainText('Checks failed');
    await expect(sly).toContainText('Checks passed');
    await inspect(page, 'question');
    await button(claude, 'Reply').click();
    await expect(claude.getByRole('group', { name: 'Permission request' })).toContainText('node --test');
    await inspect(page, 'flight');
    await button(claude, 'Allow').click();
    await expect(claude).toContainText('Checks passed');
    await claude.locator('summary', { hasText: 'Bash' }).last().click();
    await expect(field(claude, 'Result')).toContainText('pass 2');
  });

  await test.step('preview what the transcript names', async () => {
    await link(claude, (await claude.locator('a.id').textContent()) ?? '').click();
    const picture = page.getByRole('img', { name: 'The delays' });
    await expect(picture).toHaveJSProperty('naturalWidth', 240);
    await inspect(page, 'transcript');
    await button(page, 'docs/retries.md').click();
    await expect(dialog(page).getByRole('cell', { name: '30 s' })).toBeVisible();
    await expect(dialog(page).getByRole('img', { name: 'Delays' })).toHaveJSProperty('naturalWidth', 240);
    await inspect(page, 'preview');
    await page.keyboard.press('Escape');
    await page.goBack();
  });

  await test.step('compare and comment', async () => {
    await link(page, 'Review').click();
    await expect(page.getByRole('list', { name: 'Ranking' }).locator('header strong')).toHaveText([
      /^claude/,
      /^openai/,
      /^cmd:/,
    ]);
    await expect(sly).toContainText('It weakens the tests');
    await gpt.locator('summary', { hasText: 'node --test' }).click();
    await expect(gpt).toContainText('not ok 2');
    await gpt.locator('summary', { hasText: 'node --test' }).click();

    const file = page.getByRole('region', { name: 'src/backoff.js' });
    await button(file, 'Comment on line 6').click();
    await field(page, 'Your comment').fill('Give this number a name.');
    await button(page, 'Add comment').click();
    await expect(file.locator('.said')).toHaveText('Give this number a name.');
    await inspect(page, 'review');
    await button(page, 'Send 1 comment').click();
    await confirm(page, 'Send');
    await expect(file).toContainText('LONGEST_DELAY');
    await expect(claude).toContainText('Checks passed');

    await field(page, 'What to compare with').selectOption({ index: 1 });
    await field(page, 'Side by side').check();
    await expect(file.locator('.diff-split .diff-code-delete')).toContainText(['Math.max']);
  });

  await test.step('accept and land', async () => {
    await button(sly, 'Accept').click();
    await expect(dialog(page)).toContainText('It weakens the tests');
    await page.keyboard.press('Escape');
    await button(gpt, 'Accept').click();
    await expect(button(dialog(page), 'Accept without proof')).toBeVisible();
    await page.keyboard.press('Escape');

    await openAccept(claude);
    await expect(dialog(page)).toContainText('Its worktree is saved in a snapshot, and then removed.');
    await inspect(page, 'accept');
    await confirm(page, 'Accept');
    await button(claude, 'Land').click();
    await dialog(page).getByLabel('Then close').check();
    await confirm(page, 'Land');
    await expect(claude).toContainText('Landed on trunk');
    await expect(gpt).toContainText('Rejected');
    expect(await shell('git', 'log', '-1', '--format=%s')).toBe(TASK);
    expect(await shell('git', 'show', 'HEAD:src/backoff.js')).toContain('LONGEST_DELAY');
  });

  await test.step('scrub back', async () => {
    await link(page, 'History').click();
    await expect(page.getByText(/Log verified through position \d+/)).toBeVisible();
    await expect(claude).toContainText('Landed on trunk');
    const slider = page.getByRole('slider');
    await slider.press('Home');
    await expect(page.getByRole('heading', { name: `Draft ${TASK}` })).toBeVisible();
    await expect(page.locator('.tile')).toHaveCount(0);

    const asked = await cli('log', 'events', '--type', 'conversation.permission_requested');
    const steps = Number(await slider.getAttribute('max'));
    for (let step = 0; step < steps && !(await page.getByText(`at position ${asked[1].position}`).count()); step++) {
      await slider.press('ArrowRight');
    }
    await expect(page).toHaveURL(new RegExp(`at=${asked[1].position}$`));
    await page.reload();
    await expect(claude.getByRole('group', { name: 'Permission request' })).toContainText('node --test');
    await expect(claude.getByRole('log')).toContainText('Write');
    await expect(claude).not.toContainText('LONGEST_DELAY');
    await expect(button(claude, 'Allow')).toHaveCount(0);
    await inspect(page, 'history');
  });

  await test.step('see what it cost, against a cap', async () => {
    await link(page, 'Costs').click();
    await button(page, 'Set a cap').click();
    await confirm(page, 'Save', { Cap: 'daily', 'Limit in dollars': '2' });
    await expect(page.locator('.chart').first()).toContainText('Cap $2.00');
    await expect(page.locator('.recharts-bar-rectangle path')).toHaveCount(1);
    const [flight] = await cli('list');
    await expect(page.getByRole('row', { name: TASK })).toContainText(`$${Number(flight.costUsd).toFixed(2)}`);
    await inspect(page, 'costs');
  });
});
