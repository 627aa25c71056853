// What a Flight's agents were told, and what is remembered of it.

import { Link } from 'react-router';
import { graphql, type Named } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Badge } from '../ui/Badge';
import { visible, words } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Loaded } from '../ui/states';
import { OneMemory } from './Memories';
import { memoryRoute } from './whose';

const Told = graphql(`
  query Told($id: ID!) {
    flight(id: $id) {
      project { id } memoryHits { kind sourceId origin text }
      attempts { shortId conversation { brief { text } } }
    }
  }
`);

const TABS: Record<Named<'BriefLineKind'>, string> = {
  PATTERN: 'patterns',
  PITFALL: 'patterns',
  LESSON: 'memories',
  SUMMARY: 'memories',
  NOTE: 'notes',
};

export function FlightMemory({ id }: { id: string }) {
  const read = useRead(Told, { id }, { when: ({ type, flightId }) => flightId === id && type.endsWith('.briefed') });
  return (
    <>
      <Panel title="What its agents were told">
        <Loaded read={read} what="the briefs">
          {({ flight }) =>
            flight?.memoryHits.length ? (
              <>
                <ul className="list">
                  {flight.memoryHits.map(({ kind, sourceId, origin, text }, index) => (
                    <li key={index}>
                      <Badge>{words(kind)}</Badge> {visible(text)}{' '}
                      <Link className="id" to={memoryRoute(TABS[kind], flight.project.id, sourceId)}>
                        {visible(origin)}
                      </Link>
                    </li>
                  ))}
                </ul>
                {flight.attempts.map(
                  ({ shortId, conversation }) =>
                    conversation?.brief && (
                      <details key={shortId}>
                        <summary>The brief of {shortId}, word for word</summary>
                        <p className="lines code">{visible(conversation.brief.text)}</p>
                      </details>
                    ),
                )}
              </>
            ) : (
              <p className="faint">Nothing from memory.</p>
            )
          }
        </Loaded>
      </Panel>
      <OneMemory id={id} otherwise="This Flight is remembered once it has ended, or has had a setback." />
    </>
  );
}
