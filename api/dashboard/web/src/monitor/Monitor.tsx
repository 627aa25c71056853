// For a wall screen: it offers no action, whatever its token allows.

import { X } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { Looking } from '../api/viewer';
import { stateOf } from '../attempt/attempt';
import { Tiles } from '../attempt/Tiles';
import { useAttention } from '../attention/attention';
import { Items } from '../attention/AttentionPage';
import { useFlight } from '../flight/flight';
import { useGroup, useGroups } from '../flight/Sidebar';
import { Stats } from '../flight/Stats';
import { Graph } from '../plan/Graph';
import { Dot, State } from '../ui/Badge';
import { dollars, visible, words } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { Ago } from '../ui/Time';

const MOST_FLIGHTS = 12;
const MOST_LINES = 8;

export function Monitor() {
  const { id } = useParams();
  return (
    <Looking value>
      <main className="page scroll monitor" tabIndex={0}>
        <header className="row">
          <img src="icon.svg" alt="" width={24} height={24} />
          <h1 className="grow">Flightdeck monitor</h1>
          <Link
            className="button plain icon"
            to={`/flights/${id ?? ''}`}
            aria-label="Leave the monitor"
            title="Leave the monitor"
          >
            <X />
          </Link>
        </header>
        {id ? <OneFlight key={id} id={id} /> : <Overview />}
      </main>
    </Looking>
  );
}

function Overview() {
  const [troubled, active, waiting] = [useGroup('ATTENTION'), useGroup('ACTIVE'), useAttention() ?? []];
  const groups = useGroups().data?.flightGroups ?? [];
  const counts = Object.fromEntries(groups.map(({ group, count }) => [words(group), count.toLocaleString('en')]));
  return (
    <>
      <Figures
        figures={{
          'Waiting for a person': <span className={waiting.length ? 'warn' : undefined}>{waiting.length}</span>,
          ...counts,
        }}
      />
      <Loaded read={active} what="Flights">
        {(flights) => {
          const shown = [...(troubled.data ?? []), ...flights]
            .sort((a, b) => b.updatedAt.localeCompare(a.updatedAt))
            .slice(0, MOST_FLIGHTS);
          if (!shown.length)
            return <Empty title="Nothing is in flight">Flights appear here as they are launched.</Empty>;
          return (
            <div className="tiles">
              {[...new Set(shown.map(({ id }) => id))].sort().map((id) => (
                <Card key={id} id={id} />
              ))}
            </div>
          );
        }}
      </Loaded>
      {waiting.length > 0 && (
        <Panel title="Waiting">
          <Items items={waiting.slice(0, MOST_LINES)} />
        </Panel>
      )}
    </>
  );
}

function Card({ id }: { id: string }) {
  const flight = useFlight(id).data?.flight;
  if (!flight) return null;
  return (
    <article className="tile" aria-label={`Flight ${flight.shortId}`}>
      <header className="stack tight">
        <h2 className="row">
          <Link className="clip grow" to={`/monitor/${flight.shortId}`}>
            {visible(flight.title)}
          </Link>
          <State value={flight.status} />
        </h2>
        <p className="row faint">
          <span className="id">{flight.shortId}</span>
          <span className="grow">{Number(flight.costUsd) > 0 && dollars(flight.costUsd)}</span>
          <Ago at={flight.updatedAt} />
        </p>
      </header>
      <ul className="list evidence">
        {flight.attempts.slice(-MOST_LINES).map((attempt) => (
          <li key={attempt.id} className="row">
            <Dot state={stateOf(attempt)} />
            <b className="clip agent">{visible(attempt.agent)}</b>
            <span className="clip grow faint">{visible(attempt.activity ?? words(stateOf(attempt)))}</span>
            {attempt.permissionRequests.length > 0 && <State value="PERMISSION" />}
            {attempt.status === 'REVIEWING' && attempt.checks.state !== 'UNCHECKED' && (
              <State of="Checks" value={attempt.checks.state} />
            )}
          </li>
        ))}
      </ul>
    </article>
  );
}

function OneFlight({ id }: { id: string }) {
  return (
    <Loaded read={useFlight(id)} what="the Flight">
      {({ flight }) =>
        flight ? (
          <>
            <h2 className="row">
              <span className="id">{flight.shortId}</span>
              <State value={flight.status} />
              {visible(flight.title)}
            </h2>
            <Stats flight={flight} />
            {flight.plan && <Graph tasks={flight.plan.tasks} />}
            <Tiles attempts={flight.attempts} />
          </>
        ) : (
          <Empty title={`There is no Flight ${id}`}>
            It may have been deleted. <Link to="/monitor">Show all Flights</Link>.
          </Empty>
        )
      }
    </Loaded>
  );
}
