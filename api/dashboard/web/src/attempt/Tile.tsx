// An attempt at a glance, with the end of its transcript.

import { memo } from 'react';
import { Link } from 'react-router';
import { Request } from '../conversation/Request';
import { Talk } from '../conversation/Talk';
import { Tail } from '../conversation/Transcript';
import { useHosts } from '../flight/choices';
import { Badge, LineCounts, State } from '../ui/Badge';
import { counted, dateAndTime, dollars, duration, visible, words } from '../ui/format';
import { Sentence, Trouble } from '../ui/states';
import { allows, type Attempt, stateOf } from './attempt';
import { AttemptActions } from './AttemptActions';
import { LandingState } from './landing';
import { PullRequest } from './PullRequest';

interface Props {
  attempt: Attempt;
}

export const Tile = memo(function Tile({ attempt }: Props) {
  return (
    <article className="tile" aria-label={`Attempt ${attempt.shortId}`}>
      <header className="stack tight">
        <Identity attempt={attempt} />
        <Summary attempt={attempt} />
      </header>
      <Tail id={attempt.id} isRunning={attempt.status === 'RUNNING'} />
      <Controls attempt={attempt} />
    </article>
  );
});

export function Identity({ attempt }: Props) {
  return (
    <div className="row">
      <Link className="id" to={`/attempts/${attempt.shortId}`} title="The whole transcript">
        {attempt.shortId}
      </Link>
      <strong className="clip grow" title={attempt.agent}>
        {visible(attempt.agent)}
      </strong>
      <State value={stateOf(attempt)} />
    </div>
  );
}

export function Summary({ attempt }: Props) {
  const { snapshot, checks, review, startedAt, endedAt, costUsd } = attempt;
  const host = useHosts().find(({ id }) => id === attempt.hostId);
  return (
    <p className="row wrap faint">
      {attempt.taskKey && <Badge>Task {visible(attempt.taskKey)}</Badge>}
      {host && host.kind !== 'SERVER' && <span>on {host.name}</span>}
      {snapshot ? (
        <Link className="row" to={`/flights/${attempt.flightId}/review?attempt=${attempt.shortId}`}>
          {counted(snapshot.files, 'file')} <LineCounts {...snapshot} />
        </Link>
      ) : (
        <span>from {visible(attempt.baseBranch)}</span>
      )}
      {costUsd && (
        <span>
          {attempt.costIsEstimate && '≈'}
          {dollars(costUsd)}
        </span>
      )}
      {startedAt && endedAt && <span>{duration(Date.parse(endedAt) - Date.parse(startedAt))}</span>}
      <span className="grow" />
      {snapshot &&
        (checks.state === 'UNCHECKED' ? <Badge>No checks</Badge> : <State of="Checks" value={checks.state} />)}
      {attempt.evidence
        .filter(
          ({ kind, state, remedy }) =>
            state === 'FLAKY' || kind === 'SECRETS' || (remedy && kind !== 'CHECKS' && kind !== 'REVIEW'),
        )
        .map(({ kind, state }) => (
          <State key={kind} of={`${words(kind)}:`} value={state} />
        ))}
      {snapshot && review.state !== 'OFF' && <State of="Review" value={review.state} />}
      {attempt.failureCategory && attempt.failureCategory !== 'UNKNOWN' && (
        <State of="Cause:" value={attempt.failureCategory} />
      )}
    </p>
  );
}

/** The line that follows a result everywhere. */
function Standing({ attempt: { standing, status, rank, evidence } }: Props) {
  const hasResult = status === 'REVIEWING' || status === 'COMPLETED';
  if (!standing || !hasResult || (!rank && !evidence.length)) return null;
  return (
    <p className="faint">
      <Sentence>{standing}</Sentence>
    </p>
  );
}

/** What the agent wrote that git ignores. */
function Ignored({ attempt: { snapshot } }: Props) {
  const { ignored = [], tooLarge = [] } = snapshot ?? {};
  const named = (names: string[]) => visible(names.slice(0, 10).join(', ')) + (names.length > 10 ? ', …' : '');
  return (
    <>
      {ignored.length > 0 && <p className="faint">Ignored by git, so kept but not in the result: {named(ignored)}</p>}
      {tooLarge.length > 0 && <p className="warn">Ignored by git, and too large to keep: {named(tooLarge)}</p>}
    </>
  );
}

/** What has happened to it that a person should know of. */
export function Notices({ attempt }: Props) {
  const overlaps = attempt.collisions.map(({ shortId, files, conflicts }) => ({
    message: conflicts.length
      ? `it conflicts with ${shortId} in ${conflicts.join(', ')}`
      : `${shortId} also changes ${files.join(', ')}`,
  }));
  return (
    <>
      <Standing attempt={attempt} />
      <Trouble problem={attempt.failure} />
      <Trouble problem={attempt.warning} tone="warn" />
      {attempt.waitsFor && <Trouble problem={{ message: `it waits for ${attempt.waitsFor}` }} tone="warn" />}
      <Ignored attempt={attempt} />
      {attempt.resumesAt && <p className="warn">It resumes by itself at {dateAndTime(attempt.resumesAt)}.</p>}
      {attempt.rejectionReason && <p className="faint">Rejected: {visible(attempt.rejectionReason)}</p>}
      {attempt.override && <p className="warn">Accepted without proof: {visible(attempt.override.reason)}</p>}
      {overlaps.map((overlap) => (
        <Trouble key={overlap.message} problem={overlap} tone="warn" />
      ))}
      <LandingState subject={attempt.shortId} landing={attempt.landing} base={attempt.baseBranch} />
      <PullRequest pull={attempt.pullRequest} />
    </>
  );
}

/** All that goes under its transcript. */
export function Controls({ attempt }: Props) {
  return (
    <footer className="stack tight">
      <Notices attempt={attempt} />
      {attempt.permissionRequests.map((request) => (
        <Request key={request.id} request={request} />
      ))}
      {allows(attempt, 'SEND') && !allows(attempt, 'RESUME') && (
        <Talk id={attempt.id} isRunning={attempt.status === 'RUNNING'} />
      )}
      <AttemptActions attempt={attempt} />
    </footer>
  );
}
