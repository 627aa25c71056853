// What stands in for content that is missing, on its way, or refused.

import { CircleAlert, LoaderCircle } from 'lucide-react';
import type { ReactNode } from 'react';
import { capitalised, visible } from './format';

export interface Problem {
  message: string;
  hint?: string;
}

/** The server marks commands and names with backticks. */
export function Sentence({ children }: { children: string }) {
  const parts = capitalised(visible(children)).split(/`([^`]+)`/);
  return parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

interface TroubleProps {
  problem: Problem | null | undefined;
  tone?: 'bad' | 'warn';
  children?: ReactNode;
}

export function Trouble({ problem, tone = 'bad', children }: TroubleProps) {
  if (!problem) return null;
  return (
    <div className={`trouble ${tone}`} role={problem instanceof Error ? 'alert' : undefined}>
      <CircleAlert />
      <div className="grow">
        <p>
          <Sentence>{problem.message}</Sentence>
        </p>
        {problem.hint && (
          <p className="faint">
            <Sentence>{problem.hint}</Sentence>
          </p>
        )}
      </div>
      {children}
    </div>
  );
}

export function Empty({ title, children, action }: { title: string; children: ReactNode; action?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" /> Loading {what}…
    </p>
  );
}

interface LoadedProps<Data> {
  read: { data: Data | undefined; error: Error | null; refetch: () => unknown };
  what: string;
  children: (data: Data) => ReactNode;
}

/** What was read last stays up beside an error, so that an outage takes nothing off the screen. */
export function Loaded<Data>({ read: { data, error, refetch }, what, children }: LoadedProps<Data>) {
  return (
    <>
      <Trouble problem={error}>
        <button type="button" onClick={() => refetch()}>
          Try again
        </button>
      </Trouble>
      {data === undefined ? !error && <Loading what={what} /> : children(data)}
    </>
  );
}

export function More({ pages }: { pages: { more: (() => void) | undefined; isFetching: boolean } }) {
  if (!pages.more) return null;
  return (
    <button type="button" className="plain more" onClick={pages.more} aria-busy={pages.isFetching}>
      Show more
    </button>
  );
}
