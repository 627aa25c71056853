import { readFileSync, writeFileSync } from 'node:fs';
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
  REPO,
  SANDBOX,
  signIn,
  test,
} from './deck.js';

const { OBEDIENT } = process.env;
const tab = (page, name) => link(page.getByRole('navigation', { name: 'Views of the team' }), name).click();
const panel = (page, name) => page.getByRole('region', { name });
const last = (page) => page.getByRole('log', { name: 'Chat' }).getByRole('article').last();

async function post(page, text) {
  await field(page, 'Write to the team').fill(text);
  await button(page, 'Post').click();
  await expect(field(page, 'Write to the team')).toHaveValue('');
}

test('a team is formed and asked, and its work is followed and adopted', async ({ page }) => {
  await signIn(page);
  await link(page, 'Team').click();
  await button(page, 'Add a role').click();
  await field(dialog(page), 'Template').selectOption('MANAGER');
  await confirm(page, 'Add', { Name: 'lead', Project: REPO, Agent: 'cmd:true' });
  await expect(panel(page, '@lead')).toContainText('Turns a goal into work');
  await cli('role', 'set', 'lead', '--agent', OBEDIENT);
  await cli('role', 'add', 'dev', '--agent', OBEDIENT, '--template', 'developer');

  await tab(page, 'Chat');
  await field(page, 'Write to the team').fill('@devv hello');
  await button(page, 'Post').click();
  await expect(page.getByRole('alert')).toContainText('dev?');
  await expect(field(page, 'Write to the team')).toHaveValue('@devv hello');
  await post(page, "$ fd role propose 'We need a tester' --role 'qa/tester=cmd:echo It passes' >&2; echo Proposed");
  await link(page, 'Attention: 1').click();
  await page.getByRole('link', { name: /We need a tester/ }).click();
  await button(page, 'Quote nothing').click();
  await button(page.getByRole('group', { name: 'Proposed roles' }), 'Add them').click();
  await expect(field(page, 'To')).toContainText('qa · ready');

  await field(page, 'Attachments').setInputFiles({
    name: 'spec.txt',
    mimeType: 'text/plain',
    buffer: Buffer.from('Hi'),
  });
  await post(page, "@dev <b>Greet</b>\n$ echo hello > greeting; fd team call -r qa --kind handoff 'Test it' >&2");
  await expect(last(page)).toContainText(/qa answered.*It passes/s);
  const asked = page.getByRole('article').filter({ hasText: 'spec.txt' });
  await expect(asked).toContainText('<b>Greet</b>');
  const [download] = await Promise.all([page.waitForEvent('download'), asked.getByText('spec.txt').click()]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('Hi');
  await page
    .getByRole('article')
    .filter({ hasText: 'Proposed' })
    .last()
    .getByRole('button', { name: /^Quote/ })
    .click();
  await post(page, '$ echo Welcome');
  await expect(last(page)).toContainText(/^lead.*Welcome$/s);
  await inspect(page, 'chat');
  await field(page, 'Search the chat').fill('spec.txt');
  await expect(page.getByRole('article')).toHaveCount(1);

  await cli('ask', 'dev', '$ echo Unrelated');
  await link(asked, 'Succeeded To dev').click();
  const turns = page.getByRole('log', { name: 'Its turns' });
  await expect(turns).toContainText(/Attachment spec\.txt.*qa answered/s);
  await expect(turns).not.toContainText('Unrelated');
  await expect(panel(page, 'The calls that it made')).toContainText('dev → qa');
  await inspect(page, 'call');
  await page.getByRole('link', { name: /^C-/ }).click();
  await expect(field(page, 'Message the agent')).toHaveCount(0);
  await page.getByRole('link', { name: /^Write to @dev/ }).click();

  await tab(page, 'Deliveries');
  await inspect(page, 'deliveries');
  await button(page, 'Adopt').click();
  await confirm(page, 'Adopt', { Title: 'Greet', Checks: 'grep hello greeting' });
  await expect(button(page, 'Accept')).toBeVisible();
  await expect(page.getByText('Checks passed').first()).toBeVisible();
});

test('queues, settings and reminders are changed, also on a phone', async ({ page }) => {
  const send = async (line) => (await cli('team', 'call', '--role', 'dev', `$ ${line}`))[0].shortId;
  const [, second, third] = [await send('pass go'), await send('echo second'), await send('echo third')];
  await signIn(page);
  await link(page, 'Team').click();
  await tab(page, 'Roles');
  await button(page, `Move ${third} to the front`).click();
  await expect(page.getByRole('listitem')).toContainText(['pass go', 'third', 'second']);
  await inspect(page, 'roles');
  await button(page, `Cancel ${second}`).click();
  await confirm(page, 'Cancel the call');
  writeFileSync(`${SANDBOX}/go`, '');
  await expect(page.getByRole('listitem')).toHaveCount(0);
  await button(panel(page, '@dev'), 'Edit').click();
  await confirm(page, 'Save', { Responsibility: 'Builds' });
  expect(await cli('role', 'show', 'dev')).toMatchObject({ agent: OBEDIENT, responsibility: 'Builds' });
  await button(panel(page, '@qa'), 'Edit').click();
  await confirm(page, 'Save', { Agent: 'cmd:echo It fails' });
  await choose(panel(page, '@qa'), 'Disable');
  await expect(panel(page, '@qa')).toContainText(/Disabled.*Tester.*It fails/s);
  await tab(page, 'Calls');
  await expect(page.getByRole('listitem').filter({ hasText: second })).toContainText('Cancelled');

  await tab(page, 'Reminders');
  await button(page, 'Set a reminder').click();
  await field(dialog(page), 'Repeats').selectOption('WEEKLY');
  await confirm(page, 'Set', { 'What it says': 'Stand up', Time: '09:30', 'Time zone': 'Asia/Tokyo' });
  await page.getByRole('button', { name: /^Pause T-/ }).click();
  await expect(page.getByRole('row').last()).toContainText(/Mon at 09:30, Asia\/Tokyo.*Paused/);
  await page.setViewportSize({ width: 375, height: 700 });
  await tab(page, 'Chat');
  await expect(last(page)).toBeInViewport();
  await inspect(page, 'chat-phone');
});
