import { use } from 'react';
import { isNews } from '../api/changes';
import { graphql, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Moment } from '../api/viewer';
import { AttemptFields } from '../attempt/attempt';
import { MirrorFields } from '../plan/Mirror';
import { IntegrationFields, PlanFields } from '../plan/plan';
import { SupervisionState } from '../plan/policy';

const One = graphql(
  `query Flight($id: ID!, $asOf: AsOf) {
    flight(id: $id, asOf: $asOf) {
      id shortId title objective status priority projectPath project { name } updatedAt plannerId
      costUsd attemptsWithUnknownCost inputTokens outputTokens openPermissionRequests
      stuck { suggestedAgent } issues { ticket }
      attempts { ...AttemptFields } plan { ...PlanFields } ...IntegrationFields
      supervision { ...SupervisionState } mirror { ...MirrorFields }
    }
  }`,
  [AttemptFields, PlanFields, IntegrationFields, SupervisionState, MirrorFields],
);

export type Flight = NonNullable<ResultOf<typeof One>['flight']>;

/** A policy's clock runs with no event. */
const CLOCK_MS = 30_000;

/** The Flight at the surrounding `Moment`, or else live. */
export function useFlight(id: string) {
  const position = use(Moment);
  return useRead(
    One,
    { id, asOf: position ? { position } : null },
    position
      ? { steady: true }
      : { when: (change, { flight }) => isNews(change) && change.flightId === flight?.id, everyMs: CLOCK_MS },
  );
}
