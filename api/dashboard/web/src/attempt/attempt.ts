import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { RequestFields } from '../conversation/Request';
import { LandingFields } from './landing';
import { PullFields } from './PullRequest';

export const AttemptFields = graphql(
  `fragment AttemptFields on Attempt {
    id shortId flightId status allowedActions rejected rejectionReason agent hostId taskKey branch baseBranch worktreePath activity
    costUsd costIsEstimate inputTokens outputTokens startedAt endedAt resumesAt failureCategory acceptedTree
    failure { ...ProblemFields } warning { ...ProblemFields } unproven { ...ProblemFields } override { reason }
    waitsFor snapshot { tree files additions deletions ignored tooLarge secrets } turnSnapshots { turn snapshot { files } }
    standing rank evidence { kind state remedy summary } failedRivalTests
    checks { state commands } review { state } collisions { shortId files conflicts }
    comments { number path line inBase text tree }
    conversation { id model permissions }
    landing { ...LandingFields } pullRequest { ...PullFields } permissionRequests { ...RequestFields }
  }`,
  [ProblemFields, RequestFields, LandingFields, PullFields],
);

export type Attempt = ResultOf<typeof AttemptFields>;

export function isLive({ status }: Pick<Attempt, 'status'>): boolean {
  return status === 'QUEUED' || status === 'PROVISIONING' || status === 'RUNNING';
}

export function allows({ allowedActions }: Attempt, action: Attempt['allowedActions'][number]): boolean {
  return allowedActions.includes(action);
}

/** The server calls a rejected attempt `FAILED`, which would read as the agent's fault. */
export function stateOf({ status, rejected, landing }: Attempt): string {
  if (landing?.state === 'LANDED') return 'LANDED';
  if (status === 'COMPLETED') return 'ACCEPTED';
  return rejected ? 'REJECTED' : status;
}

/** The tree that its diff shows. */
export function resultOf({ acceptedTree, snapshot }: Attempt): string | undefined {
  return acceptedTree ?? snapshot?.tree;
}
