// Plans, rework, conversations and the issue board.

import { readFileSync } from 'node:fs';
import {
  button,
  choose,
  cli,
  confirm,
  dialog,
  expect,
  field,
  inspect,
  link,
  openAccept,
  REPO,
  SANDBOX,
  shell,
  signIn,
  test,
} from './deck.js';

const region = (page, name) => page.getByRole('region', { name, exact: true });

test('a plan is worked out, supervised, carried out task by task, and landed', async ({ page }) => {
  await signIn(page);
  await button(page, 'New Flight').click();
  await confirm(page, 'Plan first', {
    Prompt: 'Let people sign in',
    Project: REPO,
    'Agent 1': 'cmd:cat $SANDBOX/plan.md',
  });
  await expect(page.getByRole('article', { name: 'Planner' })).toContainText('Turn 1 ended');
  await expect(region(page, 'Timeline')).toContainText('Planning started');
  await button(page, 'Apply its latest plan').click();
  const node = (title) => page.getByRole('group', { name: 'Task graph' }).getByTitle(title);
  await expect(node('Sign-in form')).toContainText('Blocked');
  await expect(page.locator('.graph .arrow')).toHaveCount(2);
  expect((await node('Store accounts').boundingBox()).x).toBeLessThan((await node('Sign-in form').boundingBox()).x);

  await button(page, 'Edit form').click();
  await field(page, 'After').fill('store, form');
  await button(page, 'Save').click();
  await expect(dialog(page).getByRole('alert')).toBeVisible();
  await confirm(page, 'Save', { After: 'store, mail' });

  await choose(region(page, 'Plan'), 'Assign tasks');
  await confirm(page, 'Assign tasks', { Agent: 'cmd:touch $(basename $PWD)' });
  await button(page, 'Carry it out task by task').click();
  await confirm(page, 'Make it cooperative', { Checks: 'true' });
  const supervision = region(page, 'Supervision');
  await button(supervision, 'Change').click();
  await field(dialog(page), 'Supervision').selectOption('YOLO');
  await field(page, 'Launch tasks that are ready').uncheck();
  await inspect(page, 'policy');
  await confirm(page, 'Change', { Dollars: '7' });
  await expect(supervision).toContainText('Cost left$7.00');
  await button(supervision, 'Pause').click();
  await expect(button(supervision, 'Play')).toBeVisible();

  await field(page, "Write to this Flight's agents").fill('Hash the passwords.');
  await field(page, 'To').selectOption('Task form');
  await button(page, 'Post').click();
  await expect(region(page, 'Inbox').getByRole('listitem')).toContainText('Queued');

  const acceptOne = async (left) => {
    await link(page, 'Attempts').click();
    const ready = page.getByRole('article').filter({ hasText: 'Checks passed', has: button(page, 'Accept') });
    await expect(ready).toHaveCount(left);
    await openAccept(ready.first());
    await confirm(page, 'Accept');
    await expect(ready).toHaveCount(left - 1);
    await link(page, 'Plan').click();
  };
  await button(page, 'Launch 2 ready tasks').click();
  await expect(page.locator('.node', { hasText: 'Review' })).toHaveCount(2);
  while (await button(page, 'Dismiss').count()) await button(page, 'Dismiss').first().click();
  await acceptOne(2);
  await expect(page.locator('.node', { hasText: 'Integrated' })).toHaveCount(1);
  await inspect(page, 'plan');
  await acceptOne(1);
  await button(page, 'Launch 1 ready task').click();
  await expect(region(page, 'Inbox').getByRole('listitem')).toContainText('Delivered');
  await acceptOne(1);
  await button(page, 'Land').click();
  await confirm(page, 'Land');
  await expect(region(page, 'Plan')).toContainText('Landed on trunk');
  expect(await shell('git', 'show', '--format=', '--shortstat')).toMatch(/^3 files changed/);
});

test('an attempt is rewound, forked and restored, and outlasts its Flight', async ({ page }) => {
  const flight = await cli(
    'run',
    'first',
    '--agent',
    'cmd:cat >> said; echo >> said; mkdir -p target; truncate -s 70M target/big',
  );
  await signIn(page, flight.shortId);
  const tile = page.getByRole('article').first();
  await field(tile, 'Message the agent').fill('second');
  await page.keyboard.press('Control+Enter');
  await expect(tile).toContainText('+2');
  await expect(tile).toContainText('Reviewing');
  await choose(tile, 'Rewind');
  await confirm(page, 'Rewind');
  await expect(tile).toContainText('+1');

  await choose(tile, 'Fork');
  await field(page, 'Back to').selectOption('1');
  await confirm(page, 'Fork', { Message: 'third' });
  await expect(page.getByRole('article').last()).toContainText(/third.*Turn \d ended/);

  await choose(page.locator('header.heading'), 'Delete');
  await expect(dialog(page)).toContainText('will be gone for good: target/');
  await inspect(page, 'delete');
  await dialog(page)
    .getByRole('button', { name: /delete$/i })
    .click();
  await expect(page.getByText('Choose a Flight')).toBeVisible();

  await page.goto(page.url().replace(/#.*/, `#/attempts/${flight.attempts[0].shortId}`));
  await choose(page.getByRole('main'), 'Restore to a folder');
  await confirm(page, 'Restore', { Folder: `${SANDBOX}/restored` });
  expect(readFileSync(`${SANDBOX}/restored/said`, 'utf8')).toBe('first\n');
});

test('a conversation goes on, shows its changes, and lands', async ({ page }) => {
  await signIn(page);
  await link(page, 'Conversations').click();
  await button(page, 'New conversation').last().click();
  await field(page, 'Project').fill(REPO);
  await button(page, "Find this project's sessions of Claude Code and Codex").click();
  await field(page, 'Go on with').selectOption({ label: 'claude: Why does it hang?' });
  await expect(field(page, 'Agent')).toHaveValue('claude');
  await expect(page.getByLabel('In a worktree')).not.toBeChecked();
  await field(page, 'Go on with').selectOption({ label: 'None' });
  await page.getByLabel('In a worktree').check();
  await confirm(page, 'Start', {
    Message: 'Take a note',
    Project: REPO,
    Agent: 'cmd:tee -a notes.txt | tr a-z A-Z; echo; echo See notes.txt.',
  });
  await expect(page.getByRole('log')).toContainText('TAKE A NOTE');
  await field(page, 'Message the agent').fill(' and another');
  await button(page, 'Send').click();
  await expect(page.getByRole('log')).toContainText('Turn 2 ended');
  await button(page, 'notes.txt').first().click();
  await expect(dialog(page)).toContainText('Take a note and another');
  await page.keyboard.press('Escape');
  await inspect(page, 'conversation');
  await link(page, 'Changes (1)').click();
  await expect(region(page, 'notes.txt')).toContainText('and another');
  await button(page, 'Land').click();
  await confirm(page, 'Land');
  await expect(page.getByText('Landed on trunk')).toBeVisible();
});

test('cards are moved by the mouse and by keys, edited, and launched', async ({ page }) => {
  await cli('issue', 'create', 'Sessions expire too soon', '--label', 'bug', '--priority', 'high');
  await cli('issue', 'create', 'Export invoices as CSV', '--label', 'billing');
  await signIn(page);
  await link(page, 'Issues').click();
  await button(page, 'New issue').click();
  await confirm(page, 'Create', {
    Title: 'Show the last sign-in',
    Description: 'On the **account** page.',
    Criteria: 'It is in local time',
  });
  const card = (ticket, column) => region(page, column).getByRole('article', { name: ticket });

  const [from, to] = await Promise.all([
    card('PKT-001', 'Backlog').boundingBox(),
    region(page, 'In progress').boundingBox(),
  ]);
  await page.mouse.move(from.x + 100, from.y + 14);
  await page.mouse.down();
  await page.mouse.move(to.x + 100, to.y + 100, { steps: 8 });
  await expect(region(page, 'In progress')).toHaveClass(/over/);
  await page.mouse.up();
  await expect(card('PKT-001', 'In progress')).toBeVisible();

  await button(page, 'Move PKT-002').press('Space');
  await expect(region(page, 'Backlog')).toHaveClass(/over/);
  await page.keyboard.press('ArrowRight');
  await expect(region(page, 'Up next')).toHaveClass(/over/);
  await page.keyboard.press('Space');
  await expect(card('PKT-002', 'Up next')).toBeVisible();
  expect((await cli('issue', 'show', 'PKT-002')).status).toBe('UP_NEXT');
  await inspect(page, 'board');

  await link(page, 'Show the last sign-in').click();
  await field(page, 'It is in local time').click();
  await expect(field(page, 'It is in local time')).toBeChecked();
  await field(page, 'Write a comment').fill('Ask design first.');
  await button(page, 'Comment').click();
  await expect(dialog(page).locator('.said')).toContainText('Ask design first.');
  await button(page, 'Edit').click();
  await cli('issue', 'edit', 'PKT-003', '--title', 'Renamed meanwhile');
  await confirm(page, 'Save', { Labels: 'ui, account' });
  expect(await cli('issue', 'show', 'PKT-003')).toMatchObject({
    title: 'Renamed meanwhile',
    labels: ['ui', 'account'],
  });
  await inspect(page, 'issue');
  await button(page, 'Launch agents').click();
  await confirm(page, 'Launch 1 agent', { 'Agent 1': 'cmd:cat' });
  await expect(page.getByRole('log')).toContainText('It is in local time');
});
