// One Flight: its heading, and the view that the address names.

import { Link, useNavigate, useParams } from 'react-router';
import { Tiles } from '../attempt/Tiles';
import { AttentionStrip } from '../attention/AttentionPage';
import { History } from '../history/History';
import { FlightMemory } from '../memory/FlightMemory';
import { PlanView } from '../plan/PlanView';
import { Review } from '../review/Review';
import { useKey } from '../shell/keys';
import { Opens } from '../ui/Action';
import { PriorityBadge, State } from '../ui/Badge';
import { visible } from '../ui/format';
import { Empty, Loaded, Trouble } from '../ui/states';
import { LinkedConversations } from './Conversations';
import { type Flight, useFlight } from './flight';
import { FlightActions } from './FlightActions';
import { Launch } from './Launch';
import { Stats } from './Stats';

const TABS = { Attempts: '', Review: 'review', Plan: 'plan', History: 'history', Memory: 'memory' };

export function FlightPage({ id }: { id: string }) {
  const { tab = '' } = useParams();
  return (
    <Loaded read={useFlight(id)} what="the Flight">
      {({ flight }) => {
        if (flight) return <Found flight={flight} tab={tab} />;
        if (tab === 'history') return <History id={id} />;
        return (
          <Empty title={`There is no Flight ${id}`}>
            If it was deleted, <Link to={`/flights/${id}/history`}>its history</Link> remains, and its attempts can be
            restored.
          </Empty>
        );
      }}
    </Loaded>
  );
}

function Found({ flight, tab }: { flight: Flight; tab: string }) {
  const navigate = useNavigate();
  const [opening, ...rest] = flight.objective.trim().split('\n');
  const objective = opening === flight.title ? rest.join('\n').trim() : flight.objective;
  const routeOf = (tab = '') => `/flights/${flight.shortId}${tab && `/${tab}`}`;
  useKey('1, 2, 3, 4, 5', (key) => void navigate(routeOf(Object.values(TABS)[Number(key) - 1])));
  return (
    <>
      <header className="heading stack tight">
        <div className="row wrap">
          <Link className="back" to="/flights">
            Flights
          </Link>
          <span className="id">{flight.shortId}</span>
          <State value={flight.status} />
          <PriorityBadge value={flight.priority} />
          <span className="faint clip roomy" title={flight.projectPath}>
            {visible(flight.project.name)}
          </span>
          {flight.issues.map(({ ticket }) => (
            <Link key={ticket} className="id" to={`/issues/${ticket}`}>
              {ticket}
            </Link>
          ))}
          <span className="grow" />
          <FlightActions flight={flight} />
        </div>
        <h1>{visible(flight.title)}</h1>
        {objective && (
          <details className="objective faint">
            <summary>{visible(objective)}</summary>
          </details>
        )}
        <nav className="tabs" aria-label="Views of this Flight">
          {Object.entries(TABS).map(([label, name]) => (
            <Link key={name} to={routeOf(name)} aria-current={name === tab ? 'page' : undefined}>
              {label}
            </Link>
          ))}
        </nav>
      </header>
      {tab === 'history' ? (
        <History id={flight.id} />
      ) : (
        <div key={tab} className="page scroll">
          {tab === 'review' ? (
            <Review flight={flight} />
          ) : tab === 'plan' ? (
            <PlanView flight={flight} />
          ) : tab === 'memory' ? (
            <FlightMemory id={flight.id} />
          ) : (
            <Attempts flight={flight} />
          )}
        </div>
      )}
    </>
  );
}

function Attempts({ flight }: { flight: Flight }) {
  const untried = flight.stuck?.suggestedAgent;
  const hint = untried
    ? `\`${untried}\` has not been tried. Launch it, or resume an attempt.`
    : 'resume an attempt, or launch another.';
  return (
    <>
      <Stats flight={flight} />
      <AttentionStrip flightId={flight.id} />
      <Trouble problem={flight.stuck && { message: 'no attempt is left that could succeed', hint }} tone="warn" />
      {flight.attempts.length ? (
        <Tiles attempts={flight.attempts} />
      ) : (
        <Empty
          title="No attempts yet"
          action={
            !flight.integration && <Opens label="Launch agents" tone="primary" dialog={<Launch flight={flight} />} />
          }
        >
          Launch agents at its objective, or <Link to={`/flights/${flight.shortId}/plan`}>work from a plan</Link>.
        </Empty>
      )}
      <LinkedConversations flightId={flight.id} />
    </>
  );
}
