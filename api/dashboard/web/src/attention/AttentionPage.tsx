import { BellOff, Check } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'react-router';
import { act } from '../api/client';
import { Request } from '../conversation/Request';
import { Action } from '../ui/Action';
import { State } from '../ui/Badge';
import { dateAndTime, visible } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Empty, Loading, More, Sentence } from '../ui/states';
import { Ago } from '../ui/Time';
import { CAN_NOTIFY, type Item, routeTo, useAttention, usePutAside } from './attention';

const HOUR_MS = 3_600_000;
const AT_FIRST = 50;

export function AttentionPage() {
  const [open, aside] = [useAttention(), usePutAside()];
  return (
    <div className="page scroll narrow">
      <header className="row wrap">
        <h1 className="grow">Attention</h1>
        <AllowNotifications />
      </header>
      {!open && <Loading what="what waits" />}
      {open?.length === 0 && (
        <Empty title="Nothing needs you">Requests, questions, results to review and failures are listed here.</Empty>
      )}
      {!!open?.length && (
        <Panel title="Waiting for you">
          <Items items={open} withRequests />
        </Panel>
      )}
      {!!aside?.length && (
        <Panel title="Put aside">
          <Items items={aside} />
        </Panel>
      )}
    </div>
  );
}

export function AllowNotifications() {
  const [permission, setPermission] = useState(CAN_NOTIFY ? Notification.permission : null);
  if (permission === 'default') {
    return (
      <button type="button" onClick={() => void Notification.requestPermission().then(setPermission)}>
        Notify me when something needs me
      </button>
    );
  }
  const denied = "Notifications are blocked. Allow them in the browser's settings for this site.";
  const said = { granted: 'Notifications are on.', denied, none: 'Notifications need HTTPS, or this machine.' };
  return <span className="faint">{said[permission ?? 'none']}</span>;
}

interface ItemsProps {
  items: Item[];
  withRequests?: boolean;
  /** Whether they are all of the Flight on whose page they are. */
  isInFlight?: boolean;
}

export function Items({ items, withRequests, isInFlight }: ItemsProps) {
  const [shown, setShown] = useState(AT_FIRST);
  const more = items.length > shown ? () => setShown(shown * 2) : undefined;
  return (
    <>
      <ul className="list">
        {items.slice(0, shown).map((item) => (
          <li key={item.id} className="stack tight">
            <Line item={item} title={isInFlight ? undefined : item.flight?.title} />
            {withRequests && item.request && <Request request={item.request} />}
          </li>
        ))}
      </ul>
      <More pages={{ more, isFetching: false }} />
    </>
  );
}

function Line({ item, title }: { item: Item; title: string | undefined }) {
  const { id, subject } = item;
  const snooze = () => act('snoozeAttention', { id, until: new Date(Date.now() + HOUR_MS).toISOString() });
  return (
    <div className="row attention-line">
      <State value={item.kind} />
      <Link className="row grow" to={routeTo(item)} title={item.nextStep}>
        <span className="id">{subject}</span>
        <span className="clip">
          {title && <b>{visible(title)} · </b>}
          <Sentence>{item.summary}</Sentence>
        </span>
      </Link>
      <span className="faint roomy">
        {item.snoozedUntil ? `until ${dateAndTime(item.snoozedUntil)}` : <Ago at={item.since} />}
      </span>
      {item.state === 'OPEN' && (
        <>
          <Action label={`Snooze ${subject} for an hour`} icon={<BellOff />} run={snooze} />
          <Action
            label={`Take ${subject} off the list`}
            icon={<Check />}
            run={() => act('acknowledgeAttention', { id })}
          />
        </>
      )}
    </div>
  );
}

/** What waits in one Flight. */
export function AttentionStrip({ flightId }: { flightId: string }) {
  const items = useAttention()?.filter((item) => item.flightId === flightId);
  if (!items?.length) return null;
  return (
    <section className="strip" aria-label="Needs attention">
      <Items items={items} isInFlight />
    </section>
  );
}
