// One file's patch, in colour.

import 'react-diff-view/style/index.css';

import { type ReactNode, useMemo } from 'react';
import {
  type ChangeData,
  Decoration,
  Diff,
  getChangeKey,
  Hunk,
  type HunkData,
  markEdits,
  parseDiff,
  tokenize,
} from 'react-diff-view';
import { refractor } from 'refractor';
import { Badge } from '../ui/Badge';
import { visible } from '../ui/format';

/** A line of the result, or with `inBase` one that was deleted. */
export interface Place {
  line: number;
  inBase: boolean;
}

interface PatchProps {
  text: string;
  path: string;
  isSplit?: boolean;
  /** Makes the lines' numbers buttons. */
  onLine?: (place: Place) => void;
  /** What goes under a line. */
  under?: (place: Place) => ReactNode;
}

const LONGEST_COLOURED = 40_000;
const LANGUAGES: Record<string, string> = {
  rs: 'rust',
  tsx: 'ts',
  jsx: 'js',
  mjs: 'js',
  cjs: 'js',
  h: 'c',
  cc: 'cpp',
  toml: 'ini',
};

/** The diff library expects an older refractor, which returned the nodes with no root. */
const COLOURER = {
  highlight: (text: string, language: string) => refractor.highlight(text, language).children,
} as never;

function hunksOf(text: string): HunkData[] {
  // Only the hunks are read: a header with an odd file name would confuse the parser.
  const start = text.search(/^@@ -\d/m);
  if (start < 0) return [];
  // A change of line ends would otherwise look like none.
  const marked = visible(text.slice(start).replace(/^([+-].*)\r\n/gm, '$1␍\n'));
  return parseDiff(`diff --git a/f b/f\n--- a/f\n+++ b/f\n${marked}`)[0]?.hunks ?? [];
}

const MODES: Record<string, string> = { 100755: 'executable', 120000: 'a symbolic link', 160000: 'a submodule' };

/** What the header says of the file's mode, unless it is a new plain one. */
function modeOf(text: string): string | null {
  const [, isNew, mode] = /^new (file )?mode (\d+)$/m.exec(text) ?? [];
  if (!mode || (isNew && !MODES[mode])) return null;
  return `It is ${isNew ? '' : 'now '}${MODES[mode] ?? 'a plain file'}`;
}

function tokensOf(hunks: HunkData[], path: string) {
  const extension = path.split('.').pop()?.toLowerCase() ?? '';
  const language = LANGUAGES[extension] ?? extension;
  const enhancers = [markEdits(hunks, { type: 'block' })];
  return tokenize(
    hunks,
    refractor.registered(language) ? { highlight: true, refractor: COLOURER, language, enhancers } : { enhancers },
  );
}

function placeOf(change: ChangeData): Place {
  return {
    line: change.type === 'normal' ? change.newLineNumber : change.lineNumber,
    inBase: change.type === 'delete',
  };
}

export function Patch({ text, path, isSplit, onLine, under }: PatchProps) {
  const hunks = useMemo(() => hunksOf(text), [text]);
  const tokens = useMemo(() => (text.length > LONGEST_COLOURED ? null : tokensOf(hunks, path)), [text, hunks, path]);
  if (!hunks.length) return <pre className="stream faint">{visible(text)}</pre>;
  const mode = modeOf(text);
  const widgets = hunks.flatMap(({ changes }) =>
    changes.map((change) => [getChangeKey(change), under?.(placeOf(change))] as const),
  );
  return (
    <Diff
      viewType={isSplit ? 'split' : 'unified'}
      diffType="modify"
      hunks={hunks}
      tokens={tokens}
      optimizeSelection
      widgets={Object.fromEntries(widgets.filter(([, widget]) => widget))}
      renderGutter={({ change, side, renderDefault }) => {
        const place = placeOf(change);
        if (!onLine || place.inBase !== (side === 'old')) return renderDefault();
        const label = `Comment on ${place.inBase ? 'deleted ' : ''}line ${place.line}`;
        return (
          <button type="button" aria-label={label} title={label} onClick={() => onLine(place)}>
            {place.line}
          </button>
        );
      }}
    >
      {(hunks) =>
        hunks.flatMap((hunk, index) => [
          <Decoration key={`before ${hunk.content}`}>
            <span>
              {hunk.content} {index === 0 && mode && <Badge tone="warn">{mode}</Badge>}
            </span>
          </Decoration>,
          <Hunk key={hunk.content} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}
