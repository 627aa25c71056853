// One file of a diff. Its patch is read when it comes into sight.

import { useInfiniteQuery } from '@tanstack/react-query';
import { Trash2 } from 'lucide-react';
import { act, ask } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { useMay } from '../api/viewer';
import type { Attempt } from '../attempt/attempt';
import { Action } from '../ui/Action';
import { Badge, LineCounts } from '../ui/Badge';
import { Composer } from '../ui/Composer';
import { visible, words } from '../ui/format';
import { ReadOn } from '../ui/Output';
import { Loaded, Trouble } from '../ui/states';
import { Patch, type Place } from './Patch';

export const FileFields = graphql(`fragment FileFields on FileChange { path oldPath kind additions deletions binary }`);

export type File = ResultOf<typeof FileFields>;

const Part = graphql(`
  query Part($id: ID!, $against: ID, $path: String!, $offset: BigInt) {
    conversation(id: $id) { diff(against: $against) { patch(path: $path, offset: $offset) { text nextOffset } } }
  }
`);

/** Which diff is meant. The trees name its content, so that a new result is read anew. */
export interface Compared {
  /** A conversation, or the attempt that has it. */
  id: string;
  tree: string;
  against?: { id: string; tree: string | undefined };
}

export interface Commenting {
  attempt: Attempt;
  /** The line that a comment is being written on, and the result that it was chosen in. */
  open: (Place & { path: string; tree: string }) | null;
  setOpen: (place: Commenting['open']) => void;
}

const LINE_PX = 19;
const CONTEXT_LINES = 3;
const KEPT_MS = 120_000;

const MOVED_ON = {
  message: 'the result has changed since you chose this line',
  hint: 'choose the line again. Your text goes with you.',
};

interface FileChangeProps {
  compared: Compared;
  file: File;
  isSplit: boolean;
  commenting?: Commenting;
}

export function FileChange({ compared, file, isSplit, commenting }: FileChangeProps) {
  const [{ path }, { tree }, may] = [file, compared, useMay()];
  const read = useInfiniteQuery({
    queryKey: ['patch', compared, path],
    queryFn: async ({ pageParam: offset }) =>
      (await ask(Part, { id: compared.id, against: compared.against?.id, path, offset })).conversation?.diff?.patch ??
      null,
    initialPageParam: null as string | null,
    getNextPageParam: (part) => part?.nextOffset,
    gcTime: KEPT_MS,
  });
  const whole = read.data?.pages.map((part) => part?.text).join('');
  const text = read.hasNextPage ? whole?.slice(0, whole.lastIndexOf('\n') + 1) : whole;
  // Room is kept for the patch, so that the list does not ask for every file at once, and does not jump.
  const minHeight =
    text === undefined ? Math.min(file.additions + file.deletions + CONTEXT_LINES, 200) * LINE_PX : undefined;
  return (
    <section className="file" aria-label={visible(path)}>
      <header className="row">
        <code className="clip">
          {file.oldPath && `${visible(file.oldPath)} → `}
          {visible(path)}
        </code>
        {file.kind !== 'MODIFIED' && <Badge>{words(file.kind)}</Badge>}
        <span className="grow" />
        {file.binary ? <Badge>Binary</Badge> : <LineCounts {...file} />}
      </header>
      <div style={{ minHeight }}>
        <Loaded read={{ ...read, data: text }} what="its patch">
          {(text) => (
            <Patch
              text={text}
              path={path}
              isSplit={isSplit}
              onLine={may && commenting ? (place) => commenting.setOpen({ ...place, path, tree }) : undefined}
              under={commenting && ((place) => remarksOn({ ...place, path }, tree, commenting))}
            />
          )}
        </Loaded>
        {read.hasNextPage && <ReadOn label="This patch goes on. Show more" read={read.fetchNextPage} />}
      </div>
    </section>
  );
}

function remarksOn(place: Place & { path: string }, tree: string, { attempt, open, setOpen }: Commenting) {
  const isHere = (other: typeof place | null) =>
    other?.line === place.line && other.inBase === place.inBase && other.path === place.path;
  const comments = attempt.comments.filter((comment) => isHere(comment) && comment.tree === tree);
  if (!comments.length && !isHere(open)) return null;
  const add = async (text: string) => {
    await act('addComment', { attemptId: attempt.id, ...place, text, expectedTree: open?.tree });
    setOpen(null);
  };
  return (
    <div className="remarks stack tight">
      {comments.map((comment) => (
        <Remark key={comment.number} attemptId={attempt.id} comment={comment} />
      ))}
      {isHere(open) && open?.tree !== tree && <Trouble problem={MOVED_ON} tone="warn" />}
      {isHere(open) && (
        <Composer
          draft={JSON.stringify([attempt.id, place.path])}
          label="Your comment"
          send="Add comment"
          autoFocus
          run={add}
        >
          <button type="button" className="plain" onClick={() => setOpen(null)}>
            Close
          </button>
        </Composer>
      )}
    </div>
  );
}

export function Remark({
  attemptId,
  comment: { number, text },
}: {
  attemptId: string;
  comment: Attempt['comments'][number];
}) {
  return (
    <div className="said row">
      <p className="grow">{visible(text)}</p>
      <Action
        label="Take this comment back"
        icon={<Trash2 />}
        run={() => act('removeComment', { attemptId, number })}
      />
    </div>
  );
}
