import { graphql, type ResultOf } from '../api/graphql';
import { LandingFields } from '../attempt/landing';
import { PullFields } from '../attempt/PullRequest';

export const PlanFields = graphql(`
  fragment PlanFields on Plan {
    milestones { key title description state }
    tasks { key milestoneKey title description role agent state closed dependsOn ownedPaths attemptIds }
    flaws { message }
  }
`);

export const IntegrationFields = graphql(
  `fragment IntegrationFields on Flight {
    integration { state branch baseBranch landing { ...LandingFields } }
    pullRequest { ...PullFields }
  }`,
  [LandingFields, PullFields],
);

export type Plan = ResultOf<typeof PlanFields>;
export type Task = Plan['tasks'][number];
