// The conversations that are linked to a Flight, such as its planner's.

import { Link } from 'react-router';
import { isNews, ofKind } from '../api/changes';
import { graphql, Paging } from '../api/graphql';
import { usePages } from '../api/hooks';
import { Dot } from '../ui/Badge';
import { visible } from '../ui/format';
import { Panel } from '../ui/Panel';

const Linked = graphql(
  `query LinkedConversations($flightId: ID!, $after: String) {
    conversations(flightId: $flightId, after: $after) { nodes { shortId title status } pageInfo { ...Paging } }
  }`,
  [Paging],
);

export function LinkedConversations({ flightId }: { flightId: string }) {
  const { data: conversations } = usePages(Linked, { flightId }, (data) => data.conversations, {
    when: (change) => change.flightId === flightId && isNews(change) && ofKind('conversation')(change),
    whole: true,
  });
  if (!conversations?.length) return null;
  return (
    <Panel title="Conversations">
      {conversations.map(({ shortId, title, status }) => (
        <Link key={shortId} className="row" to={`/conversations/${shortId}`}>
          <Dot state={status} /> <span className="id">{shortId}</span>
          <span className="clip">{visible(title ?? '')}</span>
        </Link>
      ))}
    </Panel>
  );
}
