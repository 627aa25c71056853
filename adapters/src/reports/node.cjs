// Node loads this before each program of a check. It has Jest and Vitest write a JSON report besides their usual one.
const [, program = '', ...words] = process.argv;
const { FLIGHTDECK_REPORTS: folder, JEST_WORKER_ID, VITEST } = process.env;
const file = `${folder}/jest-${String(process.pid).padStart(9, '0')}.json`;
const has = (flag) => words.some((word) => word.startsWith(flag));
const add = (...flags) => process.argv.splice(words.includes('--') ? words.indexOf('--') + 2 : Infinity, 0, ...flags);

if (folder && !JEST_WORKER_ID && !VITEST && !has('--outputFile') && !has('--json')) {
  if (/\/jest(\.js)?$/.test(program)) add('--json', `--outputFile=${file}`);
  if (/\/vitest(\.mjs)?$/.test(program)) {
    add(...(has('--reporter') ? [] : ['--reporter=default']), '--reporter=json', `--outputFile.json=${file}`);
  }
}
