import { type ReactNode, useState } from 'react';
import { visible } from './format';
import { toast } from './toast';

/** A program's output, in a box that scrolls. */
export function Output({ label, children }: { label: string; children: string }) {
  return (
    <pre className="output" tabIndex={0} role="group" aria-label={label}>
      {visible(children)}
    </pre>
  );
}

/** Its content is made only once it is open. */
export function Disclosure({
  summary,
  className,
  children,
}: {
  summary: ReactNode;
  className?: string;
  children: ReactNode;
}) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className={className} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  );
}

/** Fetches more of something. Anybody may, unlike an `Action`. */
export function ReadOn({ label, read }: { label: string; read: () => Promise<unknown> }) {
  const [isBusy, setBusy] = useState(false);
  const start = () => {
    setBusy(true);
    void read()
      .catch(toast)
      .finally(() => setBusy(false));
  };
  return (
    <button type="button" className="plain more" disabled={isBusy} onClick={start}>
      {label}
    </button>
  );
}
