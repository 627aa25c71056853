// Turns entries into the rows of a list, none of them so tall that drawing it would be slow.

import type { Entry } from './entries';

const LINES_IN_A_ROW = 25;
const LONGEST_ROW = 8_000;

export interface Row {
  key: string;
  entry: Entry;
  text: string;
  /** A tool call's result, or a request's answer. */
  outcome?: Entry;
  /** Whether it ends an entry that has more text than was sent. */
  isCut: boolean;
}

const isStream = ({ kind }: Entry) => kind === 'STDOUT' || kind === 'STDERR';
const isOutcome = ({ kind }: Entry) => kind === 'TOOL_RESULT' || kind === 'PERMISSION_ANSWER';

function blocksOf(text: string): string[] {
  const blocks: string[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    for (let line = 0; line < LINES_IN_A_ROW && end < text.length; line++) {
      const next = text.indexOf('\n', end) + 1 || text.length;
      const isTooLong = next - start > LONGEST_ROW;
      if (isTooLong && line > 0) break;
      end = isTooLong ? start + LONGEST_ROW : next;
      if (isTooLong) break;
    }
    blocks.push(text.slice(start, end));
  }
  return blocks;
}

export function rowsOf(entries: Entry[]): Row[] {
  const rows: Row[] = [];
  const unanswered = new Map<string | null, Row>();
  for (const entry of entries) {
    const [{ text, nextOffset }, last] = [entry.part, rows.at(-1)];
    const asked = isOutcome(entry) && unanswered.get(entry.reference);
    if (asked) {
      asked.outcome = entry;
      unanswered.delete(entry.reference);
    } else if (isStream(entry)) {
      // A program's output comes in pieces that may end in the middle of a line.
      const goesOn = last?.entry.kind === entry.kind && !last.isCut && !last.text.endsWith('\n');
      const restOfLine = goesOn && last.text.length < LONGEST_ROW ? /^[^\n]{0,1000}\n?/.exec(text)?.[0] : undefined;
      if (last && restOfLine) last.text += restOfLine;
      const blocks = blocksOf(text.slice(restOfLine?.length));
      blocks.forEach((text, index) => {
        const isCut = nextOffset !== null && index === blocks.length - 1;
        rows.push({ key: `${entry.position}.${index}`, entry, text, isCut });
      });
    } else {
      const row = { key: entry.position, entry, text, isCut: nextOffset !== null };
      rows.push(row);
      if (entry.kind === 'TOOL_CALL' || entry.kind === 'PERMISSION_REQUEST') unanswered.set(entry.reference, row);
    }
  }
  return rows;
}
