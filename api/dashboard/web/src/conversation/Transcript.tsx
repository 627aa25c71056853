// A transcript, whole or only its end. Give each a `key` of its id.

import { ArrowDown } from 'lucide-react';
import { useMemo, useState } from 'react';
import { Virtuoso } from 'react-virtuoso';
import { Prose } from '../ui/Prose';
import { Loaded } from '../ui/states';
import { type Entry, readOn, useEntries, useUnfinished } from './entries';
import { Line } from './Line';
import { usePinning } from './pinning';
import { FilesOf } from './Preview';
import { type Row, rowsOf } from './rows';

interface TranscriptProps {
  /** A conversation, or the attempt that has it. */
  id: string;
  isRunning: boolean;
}

/** The list's index of the first row that was read. It leaves room for all the earlier ones. */
const ANCHOR_INDEX = 100_000_000;

export function Transcript({ id, isRunning }: TranscriptProps) {
  const entries = useEntries(id);
  const unfinished = useUnfinished(id, isRunning);
  const [longer, setLonger] = useState<Record<string, Entry>>({});
  const { isPinned, pin, listProps } = usePinning();
  const rows = useMemo(
    () => rowsOf(entries.data?.map((entry) => longer[entry.position] ?? entry) ?? []),
    [entries.data, longer],
  );
  const lengthen = async (entry: Entry) => {
    const more = await readOn(id, entry);
    setLonger((longer) => ({ ...longer, [entry.position]: more }));
  };
  const earlierRows = Math.max(
    0,
    rows.findIndex(({ entry }) => Number(entry.position) >= entries.anchor),
  );
  return (
    <FilesOf id={id}>
      <div className="transcript">
        <Loaded read={entries} what="the transcript">
          {() => (
            <Virtuoso<Row, string>
              role="log"
              aria-live="off"
              aria-label="Transcript"
              data={rows}
              context={unfinished}
              components={PARTS}
              firstItemIndex={ANCHOR_INDEX - earlierRows}
              initialTopMostItemIndex={{ index: 'LAST', align: 'end' }}
              {...listProps}
              increaseViewportBy={400}
              startReached={entries.earlier}
              computeItemKey={(_, row) => row.key}
              itemContent={(_, row) => <Line row={row} readOn={lengthen} />}
            />
          )}
        </Loaded>
        {!isPinned && (
          <button type="button" className="latest" onClick={pin}>
            <ArrowDown /> Latest
          </button>
        )}
      </div>
    </FilesOf>
  );
}

function Unfinished({ context: text }: { context: string }) {
  return <div className="line">{text && <Prose>{text}</Prose>}</div>;
}

const PARTS = { Footer: Unfinished };

const ENTRIES_IN_A_TAIL = 16;
const ROWS_IN_A_TAIL = 10;

export function Tail({ id, isRunning }: TranscriptProps) {
  const entries = useEntries(id, ENTRIES_IN_A_TAIL);
  const unfinished = useUnfinished(id, isRunning);
  const rows = useMemo(() => rowsOf(entries.data ?? []).slice(-ROWS_IN_A_TAIL), [entries.data]);
  return (
    <FilesOf id={id}>
      <div className="tail" role="log" aria-live="off" aria-label="The end of the transcript" tabIndex={0}>
        <div>
          <Loaded read={entries} what="the transcript">
            {() => rows.map((row) => <Line key={row.key} row={row} />)}
          </Loaded>
          <Unfinished context={unfinished} />
        </div>
      </div>
    </FilesOf>
  );
}
