// A Flight's attempts side by side, the best first, above the changes of one of them.

import { Link, Navigate, useSearchParams } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { type Attempt, resultOf, stateOf } from '../attempt/attempt';
import { AttemptActions } from '../attempt/AttemptActions';
import { Identity, Notices, Summary } from '../attempt/Tile';
import type { Flight } from '../flight/flight';
import { Action } from '../ui/Action';
import { Area, Options } from '../ui/fields';
import { counted, visible } from '../ui/format';
import { Empty, Loaded, Sentence } from '../ui/states';
import { Changes } from './Changes';
import { DoubtFields, Doubts } from './Doubts';
import { Evidence, EvidenceFields } from './Evidence';
import { Remark } from './FileChange';
import { TableFields, TestTable } from './TestTable';

const Ranking = graphql(
  `query Ranking($id: ID!) {
    flight(id: $id) {
      isBeingRanked
      ranking { rank reason basis hiddenFailures ...DoubtFields ...TableFields attempt { ...EvidenceFields } }
    }
  }`,
  [DoubtFields, EvidenceFields, TableFields],
);

type Standing = NonNullable<ResultOf<typeof Ranking>['flight']>['ranking'][number];

export function Review({ flight }: { flight: Flight }) {
  const [search] = useSearchParams();
  const read = useRead(
    Ranking,
    { id: flight.id },
    { when: (change) => change.flightId === flight.id && ofKind('attempt', 'worktree')(change) },
  );
  if (!flight.attempts.length)
    return <Empty title="Nothing to review yet">Launch agents, and their results are ranked here.</Empty>;
  const named = (name: string) => flight.attempts.find(({ shortId }) => shortId === search.get(name));
  return (
    <Loaded read={read} what="the ranking">
      {(data) => {
        const ranked = (data.flight?.ranking ?? []).flatMap((standing) =>
          flight.attempts.filter(({ id }) => id === standing.attempt.id).map((attempt) => ({ standing, attempt })),
        );
        const chosen = named('attempt') ?? ranked[0]?.attempt;
        // Named in the address at once, so that a change in the ranking cannot swap the diff under its reader.
        if (chosen && !named('attempt')) return <Navigate to={`?attempt=${chosen.shortId}`} replace />;
        return (
          <>
            <ol className="standings" aria-label="Ranking">
              {ranked.map((place) => (
                <Place key={place.attempt.id} {...place} isChosen={place.attempt === chosen} />
              ))}
            </ol>
            {data.flight?.isBeingRanked && <p className="faint">The results are still being compared.</p>}
            <TestTable ranking={data.flight?.ranking ?? []} />
            {chosen && (
              <Result
                key={chosen.id}
                attempt={chosen}
                against={named('against')}
                others={flight.attempts.filter((other) => other !== chosen)}
              />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Place({ standing, attempt, isChosen }: { standing: Standing; attempt: Attempt; isChosen: boolean }) {
  const { rank, reason, basis, hiddenFailures } = standing;
  const mayLand = attempt.worktreePath || stateOf(attempt) === 'ACCEPTED';
  return (
    <li className={isChosen ? 'tile chosen' : 'tile'} aria-label={`Attempt ${attempt.shortId}`}>
      <header className="stack tight">
        <div className="row">
          <span className="rank" title="Its rank">
            {rank}
          </span>
          <div className="grow">
            <Identity attempt={attempt} />
          </div>
        </div>
        <Summary attempt={attempt} />
      </header>
      <div className="evidence stack tight">
        <Evidence evidence={standing.attempt} />
        <Doubts standing={mayLand ? standing : { ...standing, conflicts: null }} />
        {hiddenFailures.length > 0 && (
          <p className="bad">
            Hidden tests that it fails: <code>{visible(hiddenFailures.join(', '))}</code>
          </p>
        )}
        {reason && (
          <p className="faint">
            {basis === 'NOTHING' ? 'Level with the next' : 'Ahead of the next'}: <Sentence>{reason}</Sentence>
          </p>
        )}
        <Notices attempt={attempt} />
      </div>
      <footer className="row wrap">
        <div className="grow">
          <AttemptActions attempt={attempt} />
        </div>
        {isChosen ? (
          <small>Shown below</small>
        ) : (
          <Link className="button" to={`?attempt=${attempt.shortId}`} replace>
            Show changes
          </Link>
        )}
      </footer>
    </li>
  );
}

function Result({ attempt, against, others }: { attempt: Attempt; against?: Attempt; others: Attempt[] }) {
  const [, setSearch] = useSearchParams();
  const [tree, { id, shortId, comments }] = [resultOf(attempt), attempt];
  if (!tree)
    return (
      <Empty title={`${shortId} has no result yet`}>Its changes show here once its first turn has been saved.</Empty>
    );
  const compare = (other: string) =>
    setSearch({ attempt: shortId, ...(other && { against: other }) }, { replace: true });
  const outdated = comments.filter((comment) => comment.tree !== tree);
  const choices = Object.fromEntries(
    others.filter(resultOf).map((other) => [other.shortId, `Against ${other.shortId}`]),
  );
  return (
    <Changes
      id={id}
      tree={tree}
      against={against && { id: against.id, tree: resultOf(against) }}
      attempt={against || !attempt.worktreePath ? undefined : attempt}
    >
      <select
        aria-label="What to compare with"
        value={against?.shortId ?? ''}
        onChange={(event) => compare(event.target.value)}
      >
        <Options options={choices} none={`Against ${visible(attempt.baseBranch)}`} />
      </select>
      {outdated.map((comment) => (
        <div key={comment.number} className="whole">
          <small>
            Not sent yet, and about an earlier result: {visible(comment.path)}:{comment.line}
          </small>
          <Remark attemptId={id} comment={comment} />
        </div>
      ))}
      {comments.length > 0 && (
        <Action
          label={`Send ${counted(comments.length, 'comment')}`}
          confirm="Send"
          tone="primary"
          run={(form) => act('sendComments', { attemptId: id, note: form.optional('note') })}
        >
          <p>
            The agent of {shortId} gets these as one turn. If it changes anything, its checks and its review start over.
          </p>
          {comments.map(({ number, path, line, text }) => (
            <div key={number} className="said">
              <small>
                {visible(path)}:{line}
              </small>
              <p>{visible(text)}</p>
            </div>
          ))}
          <Area name="note" label="Note" rows={2} hint="Optional. It goes in front of them." />
        </Action>
      )}
    </Changes>
  );
}
