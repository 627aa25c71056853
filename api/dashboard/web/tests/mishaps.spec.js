// What is typed or chosen, when the server refuses it or the work moves on meanwhile.

import { writeFileSync } from 'node:fs';
import {
  api,
  button,
  cli,
  confirm,
  dialog,
  expect,
  field,
  link,
  openAccept,
  REPO,
  shell,
  signIn,
  test,
} from './deck.js';

test('a planner that is refused leaves no Flight, and nothing typed is passed over', async ({ page }) => {
  await signIn(page);
  await button(page, 'New Flight').first().click();
  const typed = { Prompt: 'Plan it', Project: REPO, 'Agent 1': 'nosuch', Checks: 'true' };
  for (const [label, value] of Object.entries(typed)) await field(dialog(page), label).fill(value);
  await button(page, 'Plan first').click();
  await expect(page.getByRole('alert')).toContainText('no use for checks');
  await field(dialog(page), 'Checks').clear();
  await button(page, 'Plan first').click();
  await expect(page.getByRole('alert')).toContainText('nosuch');
  expect(await cli('list')).toEqual([]);
});

test('a comment stays with its tree, and a commit message outlasts a refused landing', async ({ page, context }) => {
  writeFileSync(`${REPO}/run.sh`, 'one\ntwo\n');
  await shell('sh', '-c', 'git add run.sh && git commit -m Script');
  const flight = await cli('run', "printf 'one\\r\\nTWO\\n' > run.sh; chmod +x run.sh", '--agent', 'cmd:sh');
  const attempt = flight.attempts[0].shortId;
  await signIn(page);
  await signIn(await context.newPage(), '--monitor');
  await link(page, 'Attention: 1').click();
  await page.getByRole('link', { name: /chmod/ }).click();
  await expect(page.getByRole('region', { name: 'run.sh' })).toContainText(/It is now executable.*one␍/);

  await button(page, 'Comment on line 1').click();
  await field(page, 'Your comment').fill('About one');
  await button(page, 'Add comment').click();
  await expect(button(page, 'Send 1 comment')).toBeVisible();
  await button(page, 'Comment on line 2').click();
  await field(page, 'Your comment').fill('About TWO');
  await cli('send', attempt, "sed -i '1i zero' run.sh");
  await expect(page.getByText('The result has changed since')).toBeVisible();
  await cli('watch', flight.shortId);
  await button(page, 'Add comment').click();
  await expect(page.getByRole('alert')).toContainText('tree');
  await button(page, 'Comment on line 3').click();
  await button(page, 'Take this comment back').click();
  await button(page, 'Add comment').click();
  await expect
    .poll(() => cli('comment', 'list', attempt))
    .toMatchObject({ comments: [{ quote: 'TWO', text: 'About TWO' }] });

  await openAccept(page);
  await confirm(page, 'Accept');
  writeFileSync(`${REPO}/run.sh`, 'in the way');
  await button(page, 'Land').click();
  await confirm(page, 'Land', { 'Commit message': 'Number the steps' });
  await expect(page.getByText(/uncommitted/).first()).toBeVisible();
  await shell('git', 'checkout', 'run.sh');
  await button(page, 'Land').click();
  await confirm(page, 'Land');
  await expect.poll(() => shell('git', 'log', '-1', '--format=%s')).toBe('Number the steps');
});

test('a landing is called off, and one that adds a secret asks why', async ({ page }) => {
  const script = `cmd:echo ghp_$(printf aB3%.0s 1 2 3 4 5 6 7 8 9 10 11 12) >leak; echo mine >notes.log`;
  const flight = await cli('run', 'Leak', '--agent', script);
  const attempt = flight.attempts[0].shortId;
  await cli('accept', attempt);
  writeFileSync(`${REPO}/.git/hooks/pre-commit`, '#!/bin/sh\nsleep 300\n', { mode: 0o755 });
  await signIn(page, flight.shortId);
  // The strip of what needs attention says some of this too.
  const tile = page.getByRole('article');
  await expect(tile).toContainText('kept but not in the result: notes.log');
  await button(page, 'Land').click();
  await confirm(page, 'Land');
  await expect(tile).toContainText(/adds a secret in leak:1.*--override/);
  await button(page, 'Land').click();
  await confirm(page, 'Land', { 'Why land it all the same?': 'It is a dummy' });
  await button(page, 'Call off').click();
  await confirm(page, 'Call off');
  await expect(tile).toContainText('landing was called off');
  expect((await cli('show', attempt)).status).toBe('COMPLETED');
  await shell('rm', '.git/hooks/pre-commit');
});

test('an attempt that failed can be rejected', async ({ page }) => {
  const input = { prompt: 'Fail', projectPath: REPO, agents: ['cmd:exit 1'] };
  const launch = 'mutation($input: LaunchFlightInput!) { launchFlight(input: $input) { flight { shortId } } }';
  await signIn(page, (await api(launch, { input })).launchFlight.flight.shortId);
  await button(page, 'Reject').click();
  await confirm(page, 'Reject');
  await expect(page.getByRole('article')).toContainText('Rejected');
  await expect(button(page, 'Reject')).toHaveCount(0);
});
