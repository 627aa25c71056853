// One attempt, with its whole transcript. It is still there after its Flight was deleted.

import { Link, useParams } from 'react-router';
import { isNews } from '../api/changes';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Transcript } from '../conversation/Transcript';
import { visible } from '../ui/format';
import { Empty, Loaded } from '../ui/states';
import { AttemptFields } from './attempt';
import { Controls, Identity, Summary } from './Tile';

const One = graphql(`query Attempt($id: ID!) { attempt(id: $id) { ...AttemptFields flight { shortId title } } }`, [
  AttemptFields,
]);

export function AttemptPage() {
  const { id = '' } = useParams();
  const read = useRead(
    One,
    { id },
    { when: (change, { attempt }) => isNews(change) && change.flightId === attempt?.flightId },
  );
  return (
    <Loaded read={read} what="the attempt">
      {({ attempt }) =>
        attempt ? (
          <>
            <header className="heading ruled stack tight">
              <h1 className="clip">
                {attempt.flight ? (
                  <Link to={`/flights/${attempt.flight.shortId}`}>{visible(attempt.flight.title)}</Link>
                ) : (
                  'A deleted Flight'
                )}
              </h1>
              <Identity attempt={attempt} />
              <Summary attempt={attempt} />
              {attempt.worktreePath && <code className="clip faint">{visible(attempt.worktreePath)}</code>}
            </header>
            <Transcript key={attempt.id} id={attempt.id} isRunning={attempt.status === 'RUNNING'} />
            <Controls attempt={attempt} />
          </>
        ) : (
          <Empty title={`There is no attempt ${id}`}>Check the id, or find its Flight in the list.</Empty>
        )
      }
    </Loaded>
  );
}
