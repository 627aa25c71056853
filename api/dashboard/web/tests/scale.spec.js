// Staying responsive with a great deal to show. What is asserted is how much is drawn and read, and that the page is
// never held up for seconds. The times are printed.

import { api, button, cli, expect, field, link, REPO, signIn, test } from './deck.js';

const MOST_ELEMENTS = 4000;
const LONGEST_FREEZE_MS = 2000;

async function timed(what, work) {
  const began = Date.now();
  await work();
  console.log(`${what}: ${Date.now() - began} ms`);
}

test.beforeEach(({ page }) =>
  page.addInitScript(() => {
    window.longestTask = 0;
    const note = (tasks) =>
      (window.longestTask = Math.max(window.longestTask, ...tasks.getEntries().map((task) => task.duration)));
    new PerformanceObserver(note).observe({ type: 'longtask' });
  }),
);

test.afterEach(async ({ page }) => {
  const [elements, longest] = await page.evaluate(() => [document.querySelectorAll('*').length, window.longestTask]);
  console.log(`${elements} elements; the longest task took ${longest} ms`);
  expect(elements).toBeLessThan(MOST_ELEMENTS);
  expect(longest).toBeLessThan(LONGEST_FREEZE_MS);
});

/** Scrolls a list to its top or its end, again and again, until `sought` is drawn. */
async function scrollUntil(list, top, sought) {
  await expect(async () => {
    await list.evaluate((element, top) => element.scrollTo({ top }), top);
    await expect(sought).toBeVisible({ timeout: 100 });
  }).toPass({ intervals: [50], timeout: 120_000 });
}

test('a transcript of 50,000 lines', async ({ page }) => {
  // Each turn prints 800 lines, from the number that it is told. There are too many entries for one page.
  const script =
    "cmd:first=$(cat); seq -f 'line %.0f of the build, which compiles one more crate' $first $((first + 799))";
  const { id, shortId } = (await cli('run', '1', '--agent', script)).attempts[0];
  await signIn(page, shortId);
  const send = (turn) => `t${turn}: sendMessage(input: { attemptId: $id, text: "${turn * 800 + 801}" }) { position }`;
  await api(`mutation($id: ID!) { ${Array.from({ length: 62 }, (_, turn) => send(turn)).join(' ')} }`, { id });
  await expect(page.getByText('Turn 63 ended')).toBeInViewport({ timeout: 180_000 });
  await timed('opening the transcript', async () => {
    await page.reload();
    await expect(page.getByText('line 50400 of')).toBeInViewport();
  });
  await page.getByRole('log').hover();
  await page.mouse.wheel(0, -2000);
  await expect(button(page, 'Latest')).toBeVisible();
  await timed('scrolling to its start', () => scrollUntil(page.getByRole('log'), 0, page.getByText(/^line 1 of/)));
  await button(page, 'Latest').click();
  await expect(page.getByText('Turn 63 ended')).toBeInViewport();
  await timed('typing', () => field(page, 'Message the agent').pressSequentially('Still quick'));
});

test('a diff of 5,000 files', async ({ page }) => {
  const script = `cmd:mkdir gen; for n in $(seq 1000 5999); do printf 'export const id = %s;\\nexport default id;\\n' $n > gen/$n.js; done`;
  await signIn(page, (await cli('run', 'Generate modules', '--agent', script)).shortId);
  let patches = 0;
  page.on('request', (request) => (patches += Number(request.postData()?.includes('query Part') ?? 0)));
  await timed('opening the diff', async () => {
    await link(page, 'Review').click();
    await expect(page.getByRole('region', { name: 'gen/1000.js' })).toContainText('export const id = 1000');
  });
  const index = page.getByRole('navigation', { name: 'Changed files' });
  const last = index.getByRole('button', { name: 'gen/5999.js' });
  await timed('listing every file', () => scrollUntil(index.locator('[data-virtuoso-scroller]'), 1e9, last));
  await timed('jumping to the last', async () => {
    await last.click();
    await expect(page.getByRole('region', { name: 'gen/5999.js' }).getByRole('table')).toBeInViewport();
  });
  await field(page, 'Filter the files').fill('3456');
  await expect(page.getByRole('region', { name: 'gen/3456.js' })).toContainText('export const id = 3456');
  expect(patches).toBeLessThan(100);
});

test('10,000 Flights', async ({ page }) => {
  const create = (n) =>
    `f${n}: createFlight(input: { title: "Chore ${n}.", objective: "Do it", projectPath: $path }) { position }`;
  const writer = async (_, number) => {
    const creations = Array.from({ length: 200 }, (_, index) => create(number * 200 + index));
    await api(`mutation($path: String!) { ${creations.join(' ')} }`, { path: REPO });
  };
  await timed('making them', () => Promise.all(Array.from({ length: 50 }, writer)));
  const sidebar = page.getByRole('navigation', { name: 'Flights', exact: true });
  await signIn(page);
  await timed('opening the list', async () => {
    await page.reload();
    await expect(sidebar.getByRole('button', { name: 'Drafting 10,000' })).toBeVisible();
    await expect(sidebar.getByRole('link', { name: /Chore/ }).first()).toBeVisible();
  });
  const list = sidebar.locator('[data-virtuoso-scroller]');
  await timed('scrolling past 500', () =>
    scrollUntil(list, 1e9, list.locator('[data-index="500"], [data-index="550"], [data-index="600"]').first()),
  );
  await timed('searching', async () => {
    await field(page, 'Search Flights').fill('chore 7777.');
    await expect(sidebar.getByRole('link')).toHaveText([/Chore 7777/]);
  });
  await field(page, 'Search Flights').fill('');
  await list.evaluate((element) => element.scrollTo({ top: 0 }));
  await timed('showing a new one', async () => {
    await cli('create', 'One more');
    await expect(sidebar.getByRole('link', { name: 'One more' })).toBeVisible();
  });
});
