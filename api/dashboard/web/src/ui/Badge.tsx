// States, in one set of colours. A colour never stands without its word.

import type { ReactNode } from 'react';
import type { Named } from '../api/graphql';
import { words } from './format';

const TONES = {
  good: `PASSED SUCCEEDED DONE ACCEPTED COMPLETED LANDED INTEGRATED MERGED APPROVED IN_SYNC OK DELIVERED ACKNOWLEDGED
    READY FIXED TELLING`,
  busy: `ACTIVE RUNNING PROVISIONING PLANNING INTEGRATING LANDING IN_PROGRESS BUSY WAITING`,
  review: `REVIEW REVIEWING IN_REVIEW QA READY_TO_LAND`,
  warn: `PAUSED INTERRUPTED STALE OVERRIDDEN CHANGES_REQUESTED NEEDS_ATTENTION NEEDS_HUMAN WARNING DEGRADED CONFLICTED
    PERMISSION EDIT QUESTIONS SILENT SUPERVISION MESSAGE MIRROR PULL_REQUEST WORKTREE_KEPT BLOCKER VOID LOGIN_REQUIRED
    MISSING_KEY SIGNED_OUT OUT_OF_QUOTA CHECKOUT_CHANGED CHECK_CANNOT_RUN FLAKY NEEDS_PERSON CHANGED`,
  bad: `FAILED ERROR TIMED_OUT FAILING REACHED REFUSED LANDING_FAILED BROKEN WEAKENED VANISHED NEW_FAILING UNUSABLE`,
};

export type Tone = keyof typeof TONES | 'quiet';

const TONE_OF = new Map(
  Object.entries(TONES).flatMap(([tone, states]) => states.split(/\s+/).map((state) => [state, tone as Tone] as const)),
);

export function toneOf(state: string): Tone {
  return TONE_OF.get(state) ?? 'quiet';
}

export function Badge({ tone = 'quiet', children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** `of` goes in front: "Checks passed". */
export function State({ value, of }: { value: string; of?: string }) {
  return <Badge tone={toneOf(value)}>{of ? `${of} ${words(value).toLowerCase()}` : words(value)}</Badge>;
}

export function Dot({ state }: { state: string }) {
  return <span className={`dot ${toneOf(state)}`} role="img" aria-label={words(state)} title={words(state)} />;
}

type Priority = Named<'Priority'>;

export const PRIORITIES: Priority[] = ['CRITICAL', 'HIGH', 'MEDIUM', 'LOW'];

const URGENCY: Record<Priority, Tone> = { CRITICAL: 'bad', HIGH: 'warn', MEDIUM: 'quiet', LOW: 'quiet' };

export function PriorityBadge({ value }: { value: Priority }) {
  return (
    <span className={`badge ${URGENCY[value]}`} title={`${words(value)} priority`}>
      P{PRIORITIES.indexOf(value)}
    </span>
  );
}

export function LineCounts({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span className="line-counts">
      <span className="good">+{additions.toLocaleString('en')}</span>
      <span className="bad">−{deletions.toLocaleString('en')}</span>
    </span>
  );
}
