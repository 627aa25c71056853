import { useDeferredValue } from 'react';
import { Link, useSearchParams } from 'react-router';
import { ofKind } from '../api/changes';
import { graphql, type Named, Paging, type ResultOf } from '../api/graphql';
import { usePages } from '../api/hooks';
import { routeOf } from '../shell/Go';
import { Badge } from '../ui/Badge';
import { Options } from '../ui/fields';
import { useDraft } from '../ui/form';
import { visible, words } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Empty, Loaded, More } from '../ui/states';
import { Ago } from '../ui/Time';
import { NoteWarnings } from './Notes';
import { filterOf, GLOBAL, memoryRoute, type Whose } from './whose';

const Hits = graphql(
  `query Hits($words: String!, $filter: MemoryFilter, $kinds: [SearchKind!], $after: String) {
    searchMemory(words: $words, filter: $filter, kinds: $kinds, first: 25, after: $after) {
      nodes { kind sourceId name title excerpt projectId at } pageInfo { ...Paging }
    }
  }`,
  [Paging],
);

type Hit = ResultOf<typeof Hits>['searchMemory']['nodes'][number];

/** The tab that shows each kind. Those with none are history, and have pages of their own. */
const TABS: Record<Named<'SearchKind'>, string | null> = {
  LESSON: 'memories',
  MEMORY: 'memories',
  MANUAL: 'memories',
  FEEDBACK: 'memories',
  PATTERN: 'patterns',
  NOTE: 'notes',
  FLIGHT: null,
  ISSUE: null,
  PROMPT: null,
  REPLY: null,
  MESSAGE: null,
};

const KINDS = Object.keys(TABS) as Named<'SearchKind'>[];

export function Search({ project }: Whose) {
  const [typed, setTyped] = useDraft('memory.search');
  const [address, setAddress] = useSearchParams();
  const kind = KINDS.find((kind) => kind === address.get('kind'));
  const sought = useDeferredValue(typed.trim());
  const hits = usePages(
    Hits,
    { words: sought, filter: project ? { project } : filterOf({ project }), kinds: kind && [kind] },
    (data) => data.searchMemory,
    { when: ofKind('memory', 'pattern', 'note'), enabled: sought !== '', steady: true },
  );
  return (
    <>
      <div className="row">
        <input
          type="search"
          className="grow"
          aria-label="Search memory"
          placeholder="Search"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <select
          aria-label="Kind"
          value={kind ?? ''}
          onChange={({ target }) => setAddress({ of: project ?? GLOBAL, kind: target.value }, { replace: true })}
        >
          <Options options={KINDS} none="Every kind" />
        </select>
      </div>
      {project && <NoteWarnings project={project} />}
      {sought ? (
        <Loaded read={hits} what="the hits">
          {(found) =>
            found.length ? (
              <Panel title="Best first">
                <ul className="list">
                  {found.map((hit, index) => (
                    <Found key={index} hit={hit} />
                  ))}
                </ul>
                <More pages={hits} />
              </Panel>
            ) : (
              <Empty title="Nothing has these words">Try others, or another project.</Empty>
            )
          }
        </Loaded>
      ) : (
        <Empty title="Search what is remembered">Lessons, patterns, notes, Flights, issues and what agents said.</Empty>
      )}
    </>
  );
}

function Found({ hit: { kind, sourceId, name, title, excerpt, projectId, at } }: { hit: Hit }) {
  const tab = TABS[kind];
  const route = tab ? memoryRoute(tab, projectId, kind === 'NOTE' ? name : sourceId) : routeOf(sourceId);
  return (
    <li>
      <div className="row">
        <Badge>{words(kind)}</Badge>
        {kind === 'MESSAGE' ? (
          <b className="clip">{visible(title)}</b>
        ) : (
          <Link className="clip" to={route}>
            {visible(title)}
          </Link>
        )}
        <span className="id clip grow">{visible(name)}</span>
        {at && <Ago at={at} />}
      </div>
      <p className="faint">{visible(excerpt)}</p>
    </li>
  );
}
