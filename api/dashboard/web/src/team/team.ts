// What the team's views share: its roles, and the addresses of its pages.

import { type Change, ofKind } from '../api/changes';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { visible, words } from '../ui/format';

export const CallLine = graphql(`
  fragment CallLine on Call { id shortId kind state asker overdue role { name } message { text } createdAt }
`);

export type CallSummary = ResultOf<typeof CallLine>;

const Roster = graphql(
  `query Roster($project: String) {
    team(project: $project) {
      repositories { name }
      proposal { messageId roles { name agent template effort responsibility } }
      roles {
        id name kind agent effort profile permissions template responsibility instructions repository baseBranch shared
        enabled costUsd availability { state problem { ...ProblemFields } } quota { usedPercent resetsAt }
        conversation { shortId } currentCall { ...CallLine } queue { ...CallLine }
      }
    }
  }`,
  [ProblemFields, CallLine],
);

export type Team = ResultOf<typeof Roster>['team'];
export type Role = Team['roles'][number];

export interface InTeam {
  project: string;
  team: Team;
}

const SIGN_INS_MS = 60_000;

export function useTeam(project: string) {
  const when = (change: Change) => ofKind('role', 'call', 'project', 'agent')(change);
  return useRead(Roster, { project }, { when, everyMs: SIGN_INS_MS });
}

export function teamRoute(tab: string, project: string): string {
  return `/team/${tab}?of=${project}`;
}

/** Each role's name, with what matters when choosing one. */
export function roleChoices({ roles }: Team): Record<string, string> {
  const about = ({ name, availability, queue, quota }: Role) =>
    [
      visible(name),
      words(availability.state).toLowerCase(),
      queue.length > 0 && `${queue.length} queued`,
      quota?.usedPercent != null && `${quota.usedPercent}% of quota used`,
    ]
      .filter(Boolean)
      .join(' · ');
  return Object.fromEntries(roles.map((role) => [role.name, about(role)]));
}
