// A whole diff: an index of its files beside their patches. Both draw only what is in sight.

import { type ReactNode, useCallback, useMemo, useRef, useState } from 'react';
import { Virtuoso, type VirtuosoHandle } from 'react-virtuoso';
import { graphql, Paging } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import type { Attempt } from '../attempt/attempt';
import { LineCounts } from '../ui/Badge';
import { Check } from '../ui/fields';
import { counted, shortHash, visible } from '../ui/format';
import { Empty, Loaded } from '../ui/states';
import { type Commenting, type Compared, FileChange, FileFields } from './FileChange';

const Totals = graphql(`
  query Totals($id: ID!, $against: ID) { conversation(id: $id) { diff(against: $against) { fileCount additions deletions } } }
`);

const Files = graphql(
  `query Files($id: ID!, $against: ID, $after: String) {
    conversation(id: $id) {
      diff(against: $against) { files(first: 100, after: $after) { nodes { ...FileFields } pageInfo { ...Paging } } }
    }
  }`,
  [FileFields, Paging],
);

interface ChangesProps extends Compared {
  /** Given where its lines can be commented on. */
  attempt?: Attempt;
  /** Further controls. */
  children?: ReactNode;
}

/** It scrolls with the page that it is on. */
export function Changes({ id, tree, against, attempt, children }: ChangesProps) {
  const compared = { id, tree, against };
  const variables = { id, against: against?.id };
  const totals = useRead(Totals, variables, { version: compared }).data?.conversation?.diff;
  const pages = usePages(Files, variables, (data) => data.conversation?.diff?.files, {
    version: compared,
    whole: true,
  });
  const [filter, setFilter] = useState('');
  const [isSplit, setSplit] = useState(false);
  const [open, setOpen] = useState<Commenting['open']>(null);
  const [page, setPage] = useState<HTMLElement | null>();
  const findPage = useCallback((element: HTMLElement | null) => setPage(element?.closest<HTMLElement>('.scroll')), []);
  const patches = useRef<VirtuosoHandle>(null);
  const commenting = attempt && { attempt, open, setOpen };
  const files = useMemo(
    () => pages.data?.filter(({ path }) => path.toLowerCase().includes(filter.toLowerCase())),
    [pages.data, filter],
  );
  return (
    <section className="stack" aria-label="Changes" ref={findPage}>
      <div className="row wrap">
        {totals && (
          <>
            <strong>{counted(totals.fileCount, 'file')}</strong>
            <LineCounts {...totals} />
          </>
        )}
        <span className="id">tree {shortHash(tree)}</span>
        <span className="grow" />
        <Check label="Side by side" checked={isSplit} onChange={(event) => setSplit(event.target.checked)} />
        {children}
      </div>
      <Loaded read={{ ...pages, data: files }} what="the changes">
        {(files) =>
          !files.length && !filter ? (
            <Empty title="No file differs">Send the agent a message if you expected a change.</Empty>
          ) : (
            <div className="changes">
              <nav aria-label="Changed files">
                <input
                  aria-label="Filter the files"
                  placeholder="Filter the files"
                  value={filter}
                  onChange={(event) => setFilter(event.target.value)}
                />
                <Virtuoso
                  data={files}
                  style={{ height: `min(${files.length * 26 + 2}px, 65dvh)` }}
                  itemContent={(index, file) => (
                    <button
                      type="button"
                      className="plain row"
                      title={file.path}
                      onClick={() => patches.current?.scrollToIndex(index)}
                    >
                      <span className="clip grow path">
                        <bdi>{visible(file.path)}</bdi>
                      </span>
                      <LineCounts {...file} />
                    </button>
                  )}
                />
              </nav>
              {page && (
                <Virtuoso
                  ref={patches}
                  data={files}
                  customScrollParent={page}
                  increaseViewportBy={600}
                  defaultItemHeight={200}
                  computeItemKey={(_, file) => file.path}
                  itemContent={(_, file) => (
                    <FileChange compared={compared} file={file} isSplit={isSplit} commenting={commenting} />
                  )}
                />
              )}
            </div>
          )
        }
      </Loaded>
    </section>
  );
}
