import { Link } from 'react-router';
import { Virtuoso } from 'react-virtuoso';
import { isNews } from '../api/changes';
import { graphql, type Named, Paging } from '../api/graphql';
import { usePages } from '../api/hooks';
import type { Tone } from '../ui/Badge';
import { dateAndTime, timeOfDay } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Loaded, Sentence } from '../ui/states';

const Entries = graphql(
  `query Timeline($id: ID!, $after: String) {
    flight(id: $id) { timeline(first: 100, after: $after) { nodes { position at actor kind summary } pageInfo { ...Paging } } }
  }`,
  [Paging],
);

const TONES: Partial<Record<Named<'TimelineKind'>, Tone>> = {
  LANDED: 'good',
  ACCEPTED: 'good',
  PROBLEM: 'bad',
  ESCALATION: 'warn',
  OVERRIDDEN: 'warn',
  COLLISION_WARNING: 'warn',
};

/** The newest first. Each time leads to the Flight as it was then. */
export function Timeline({ id }: { id: string }) {
  const pages = usePages(Entries, { id }, (data) => data.flight?.timeline, {
    when: (change) => change.flightId === id && isNews(change),
    whole: true,
  });
  return (
    <Panel title="Timeline">
      <Loaded read={pages} what="the timeline">
        {(entries) => (
          <Virtuoso
            className="log timeline"
            role="group"
            aria-label="What has happened"
            data={entries.toReversed()}
            computeItemKey={(_, { position, summary }) => position + summary}
            itemContent={(_, { position, at, actor, kind, summary }) => (
              <p>
                <Link to={`/flights/${id}/history?at=${position}`} title={`See it as it was on ${dateAndTime(at)}`}>
                  <time dateTime={at}>{timeOfDay(at)}</time>
                </Link>
                <span className={TONES[kind]}>
                  <Sentence>{summary}</Sentence> {actor !== 'flightdeck' && <small>{actor}</small>}
                </span>
              </p>
            )}
          />
        )}
      </Loaded>
    </Panel>
  );
}
