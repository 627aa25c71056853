// A Flight as it was at any one of its events.

import { ChevronLeft, ChevronRight } from 'lucide-react';
import { useEffect, useState } from 'react';
import { useSearchParams } from 'react-router';
import { graphql } from '../api/graphql';
import { useFeed, useRead } from '../api/hooks';
import { Looking, Moment } from '../api/viewer';
import { Tiles } from '../attempt/Tiles';
import { useFlight } from '../flight/flight';
import { Stats } from '../flight/Stats';
import { Graph } from '../plan/Graph';
import { State } from '../ui/Badge';
import { dateAndTime, visible } from '../ui/format';
import { Disclosure, Output } from '../ui/Output';
import { Empty, Loaded, Loading, Trouble } from '../ui/states';
import { Verification } from './Verification';

const Events = graphql(`
  subscription Events($id: ID!, $after: Position) { events(flightId: $id, after: $after) { position type at actor } }
`);

const Stored = graphql(`
  query Stored($position: Position!) {
    event(position: $position) { position type typeVersion streamId at actor causation correlation hash data content }
  }
`);

/** How long the slider must rest before its moment is read, and put in the address. */
const REST_MS = 80;

export function History({ id }: { id: string }) {
  const { items: events, error } = useFeed(
    Events,
    (after) => ({ id, after }),
    (data) => data.events,
    { after: '0' },
  );
  const [search, setSearch] = useSearchParams();
  const [dragged, setDragged] = useState<string>();
  useEffect(() => {
    if (!dragged) return;
    const timer = setTimeout(() => {
      setSearch({ at: dragged }, { replace: true });
      setDragged(undefined);
    }, REST_MS);
    return () => clearTimeout(timer);
  }, [dragged, setSearch]);

  const deleted = events.findIndex(({ type }) => type === 'flight.deleted');
  const asked = search.get('at') ?? events.at(deleted < 0 ? -1 : deleted - 1)?.position;
  const index = Math.max(
    0,
    events.findLastIndex(({ position }) => Number(position) <= Number(dragged ?? asked)),
  );
  const event = events[index];
  if (!event || !asked)
    return <div className="page">{error ? <Trouble problem={error} /> : <Loading what="its events" />}</div>;
  const goTo = (index: number) => setDragged(events[index]?.position);
  return (
    <>
      <div className="scrubber stack tight">
        <div className="row">
          <button type="button" className="plain icon" aria-label="The event before" onClick={() => goTo(index - 1)}>
            <ChevronLeft />
          </button>
          <input
            type="range"
            className="grow"
            aria-label="Event"
            aria-valuetext={`${index + 1} of ${events.length}: ${event.type}`}
            min={0}
            max={events.length - 1}
            value={index}
            onChange={({ target }) => goTo(target.valueAsNumber)}
          />
          <button type="button" className="plain icon" aria-label="The next event" onClick={() => goTo(index + 1)}>
            <ChevronRight />
          </button>
        </div>
        <div className="row wrap">
          <code>{event.type}</code>
          <span className="faint grow">
            by {event.actor} · {dateAndTime(event.at)} · event {index + 1} of {events.length}, at position{' '}
            {event.position}
          </span>
          <Verification />
        </div>
      </div>
      <div className="page scroll" tabIndex={0} role="group" aria-label="The Flight as it was">
        <Moment value={asked}>
          <Looking value>
            <Past id={id} />
          </Looking>
        </Moment>
        <Disclosure summary="This event, as it is stored">
          <Raw position={asked} />
        </Disclosure>
      </div>
    </>
  );
}

function Past({ id }: { id: string }) {
  return (
    <Loaded read={useFlight(id)} what="that moment">
      {({ flight }) =>
        flight ? (
          <>
            <h2 className="row">
              <State value={flight.status} /> <span className="clip">{visible(flight.title)}</span>
            </h2>
            <Stats flight={flight} />
            {flight.plan && <Graph tasks={flight.plan.tasks} />}
            <Tiles attempts={flight.attempts} />
          </>
        ) : (
          <Empty title="The Flight did not exist then">
            It had been deleted, or not been created. Move the slider to see it.
          </Empty>
        )
      }
    </Loaded>
  );
}

function Raw({ position }: { position: string }) {
  return (
    <Loaded read={useRead(Stored, { position }, { steady: true })} what="the event">
      {({ event }) => <Output label="The event as JSON">{JSON.stringify(event, null, 2)}</Output>}
    </Loaded>
  );
}
