// One row of a transcript.

import { Check, ChevronRight, ShieldQuestionMark, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { capitalised, timeOfDay, visible } from '../ui/format';
import { Disclosure, Output, ReadOn } from '../ui/Output';
import { Prose, WithFiles } from '../ui/Prose';
import type { Entry } from './entries';
import type { Row } from './rows';

interface LineProps {
  row: Row;
  /** Left out where there is no room for more. */
  readOn?: (entry: Entry) => Promise<unknown>;
}

export function Line({ row, readOn }: LineProps) {
  const rest = (entry: Entry) =>
    readOn ? <ReadOn label="This is cut short. Show more" read={() => readOn(entry)} /> : <p className="faint">…</p>;
  return (
    <div className="line">
      <Content row={row} rest={rest} />
      {row.isCut && rest(row.entry)}
    </div>
  );
}

export function indented(json: string): string {
  try {
    return JSON.stringify(JSON.parse(json), null, 2);
  } catch {
    return json;
  }
}

function Content({ row: { entry, text, outcome }, rest }: { row: Row; rest: (entry: Entry) => ReactNode }) {
  switch (entry.kind) {
    case 'USER_MESSAGE':
      return (
        <div className="said">
          <small>
            {entry.actor} · {timeOfDay(entry.at)}
          </small>
          <p>{visible(text)}</p>
        </div>
      );
    case 'AGENT_MESSAGE':
      return <Prose>{text}</Prose>;
    case 'STDOUT':
    case 'STDERR':
      return (
        <pre className={entry.kind === 'STDERR' ? 'stream faint' : 'stream'}>
          <WithFiles>{visible(text)}</WithFiles>
        </pre>
      );
    case 'THOUGHT':
      return (
        <Disclosure
          className="step"
          summary={
            <>
              <ChevronRight />
              <span className="clip faint">Thought: {visible(text.slice(0, 200))}</span>
            </>
          }
        >
          <Prose>{text}</Prose>
        </Disclosure>
      );
    case 'TOOL_CALL':
    case 'TOOL_RESULT': {
      const result = entry.kind === 'TOOL_RESULT' ? entry : outcome;
      const summary = (
        <>
          <ChevronRight />
          <b>{visible(entry.tool ?? 'Result')}</b>
          <code className="clip grow">{visible(text.slice(0, 200))}</code>
          {result &&
            (result.failed ? <X className="bad" role="img" aria-label="Failed" /> : <Check className="good" />)}
        </>
      );
      return (
        <Disclosure className="step" summary={summary}>
          {entry.input && (
            <pre className="stream">
              <WithFiles>{visible(text)}</WithFiles>
            </pre>
          )}
          {entry.input && <Output label="Arguments">{indented(entry.input)}</Output>}
          {result && <Output label="Result">{result.part.text}</Output>}
          {outcome?.part.nextOffset && rest(outcome)}
        </Disclosure>
      );
    }
    case 'PERMISSION_REQUEST':
      return (
        <p className="step row faint">
          <ShieldQuestionMark />
          <span className="clip">Asked: {visible(text.slice(0, 200))}</span>
          {outcome && (
            <span className={outcome.failed ? 'clip bad' : 'clip good'} title={`By ${outcome.actor}`}>
              {visible(outcome.part.text)}
            </span>
          )}
        </p>
      );
    case 'PERMISSION_ANSWER':
    case 'NOTICE':
      return <p className="faint">{capitalised(visible(text))}</p>;
    case 'TURN_END':
      return <p className={entry.failed ? 'rule bad' : 'rule faint'}>{capitalised(visible(text))}</p>;
  }
}
