// Every Flight, in its group. Only the rows in sight are drawn, and only the pages that were reached are read.

import { Brain, ChevronRight, Plus } from 'lucide-react';
import { useDeferredValue, useRef, useState } from 'react';
import { Link, useNavigate, useParams } from 'react-router';
import { Virtuoso, type VirtuosoHandle } from 'react-virtuoso';
import { type Change, isNews } from '../api/changes';
import { graphql, type Named, Paging, type ResultOf } from '../api/graphql';
import { type Pages, usePages, useRead } from '../api/hooks';
import { useKey } from '../shell/keys';
import { Opens } from '../ui/Action';
import { Dot } from '../ui/Badge';
import { counted, dollars, visible, words } from '../ui/format';
import { Empty, Loaded, More } from '../ui/states';
import { Ago } from '../ui/Time';
import { Launch } from './Launch';

const Groups = graphql(`query Groups($search: String) { flightGroups(search: $search) { group count } }`);

const InGroup = graphql(
  `query InGroup($group: FlightGroup!, $search: String, $after: String) {
    flights(group: $group, search: $search, after: $after) {
      nodes { id shortId title status costUsd updatedAt memoryHitCount project { name } attempts { id } }
      pageInfo { ...Paging }
    }
  }`,
  [Paging],
);

type Group = Named<'FlightGroup'>;
type Listed = ResultOf<typeof InGroup>['flights']['nodes'][number];
type Row = { key: string } & ({ group: Group; count: number } | { flight: Listed } | { pages: Pages<Listed> });

const when = (change: Change) => change.flightId !== null && isNews(change);

export function useGroup(group: Group, search = '', enabled = true): Pages<Listed> {
  return usePages(InGroup, { group, search: search || null }, (data) => data.flights, { when, enabled, steady: true });
}

export function useGroups(search = '') {
  return useRead(Groups, { search: search || null }, { when, steady: true });
}

export function Sidebar() {
  const [typed, setTyped] = useState('');
  const [closed, setClosed] = useState<Partial<Record<Group, boolean>>>({});
  const search = useDeferredValue(typed.trim());
  const groups = useGroups(search);
  const lists: Record<Group, Pages<Listed>> = {
    ATTENTION: useGroup('ATTENTION', search, !closed.ATTENTION),
    ACTIVE: useGroup('ACTIVE', search, !closed.ACTIVE),
    DRAFTING: useGroup('DRAFTING', search, !closed.DRAFTING),
    RECENT: useGroup('RECENT', search, !closed.RECENT),
  };
  const filled = groups.data?.flightGroups.filter(({ count }) => count > 0) ?? [];
  const rows = filled.flatMap(({ group, count }): Row[] => {
    const pages = lists[group];
    const flights = (pages.data ?? []).map((flight) => ({ key: `${group}.${flight.id}`, flight }));
    return [
      { key: group, group, count },
      ...(closed[group] ? [] : [...flights, ...(pages.more ? [{ key: `${group}.more`, pages }] : [])]),
    ];
  });

  const [{ id }, navigate] = [useParams(), useNavigate()];
  const list = useRef<VirtuosoHandle>(null);
  const isChosen = (flight: Listed) => flight.id === id || flight.shortId === id?.toUpperCase();
  useKey('j, k', (key) => {
    const flights = rows.flatMap((row, index) => ('flight' in row ? [{ ...row, index }] : []));
    const next = flights[flights.findIndex(({ flight }) => isChosen(flight)) + (key === 'j' ? 1 : -1)];
    if (!next) return;
    list.current?.scrollIntoView({ index: next.index });
    void navigate(`/flights/${next.flight.shortId}`);
  });

  const draw = (_: number, row: Row) => {
    if ('pages' in row) return <More pages={row.pages} />;
    if ('flight' in row) return <Entry flight={row.flight} isChosen={isChosen(row.flight)} />;
    const toggle = () => setClosed({ ...closed, [row.group]: !closed[row.group] });
    return (
      <button type="button" className="group" aria-expanded={!closed[row.group]} onClick={toggle}>
        <ChevronRight /> {words(row.group)} <span className="faint">{row.count.toLocaleString('en')}</span>
      </button>
    );
  };
  const last = rows.at(-1);
  const error = groups.error ?? Object.values(lists).find(({ error }) => error)?.error ?? null;
  const refetch = () => [groups, ...Object.values(lists)].forEach((read) => read.refetch());
  return (
    <nav className="sidebar" aria-label="Flights">
      <header className="row wrap">
        <h2>Flights</h2>
        <span className="faint grow">
          {groups.data && filled.reduce((sum, { count }) => sum + count, 0).toLocaleString('en')}
        </span>
        <Opens label="New Flight" icon={<Plus />} dialog={<Launch />} />
        <input
          type="search"
          className="whole"
          aria-label="Search Flights"
          placeholder="Search"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </header>
      <Loaded read={{ data: groups.data, error, refetch }} what="Flights">
        {() =>
          search && !rows.length ? (
            <Empty title="No Flight matches">Every word must be in its title, objective or id.</Empty>
          ) : (
            <Virtuoso
              ref={list}
              data={rows}
              computeItemKey={(_, row) => row.key}
              itemContent={draw}
              increaseViewportBy={300}
              endReached={last && 'pages' in last ? last.pages.more : undefined}
            />
          )
        }
      </Loaded>
    </nav>
  );
}

function Entry({ flight, isChosen }: { flight: Listed; isChosen: boolean }) {
  const hits = counted(flight.memoryHitCount, 'memory hit');
  return (
    <div className="with-hits">
      <Link className="entry" to={`/flights/${flight.shortId}`} aria-current={isChosen ? 'page' : undefined}>
        <span className="row">
          <Dot state={flight.status} />
          <span className="clip grow">{visible(flight.title)}</span>
          {Number(flight.costUsd) > 0 && <small>{dollars(flight.costUsd)}</small>}
        </span>
        <small className="row">
          <span className="id">{flight.shortId}</span>
          <span className="clip grow">
            {visible(flight.project.name)}
            {flight.attempts.length > 0 && ` · ${counted(flight.attempts.length, 'agent')}`}
          </span>
          <Ago at={flight.updatedAt} />
        </small>
      </Link>
      {flight.memoryHitCount > 0 && (
        <Link className="badge quiet" to={`/flights/${flight.shortId}/memory`} aria-label={hits} title={hits}>
          <Brain /> {flight.memoryHitCount}
        </Link>
      )}
    </div>
  );
}
