import { type ReactNode, useId } from 'react';

interface PanelProps {
  title: string;
  /** Goes beside the title. */
  state?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Panel({ title, state, actions, children }: PanelProps) {
  const id = useId();
  return (
    <section className="panel" aria-labelledby={id}>
      <header className="row wrap">
        <h2 id={id}>{title}</h2>
        {state}
        <span className="grow" />
        {actions}
      </header>
      <div className="stack">{children}</div>
    </section>
  );
}

/** Figures under their names. One that is false or null is left out. */
export function Figures({
  figures,
  className = 'figures',
}: {
  figures: Record<string, ReactNode>;
  className?: string;
}) {
  const given = Object.entries(figures).filter(([, value]) => value !== false && value != null);
  return (
    <dl className={className}>
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** It scrolls sideways on a narrow screen. A heading that starts with `#` is for numbers. */
export function Table({ label, headings, children }: { label: string; headings: string[]; children: ReactNode }) {
  return (
    <div className="table" tabIndex={0} role="group" aria-label={label}>
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} className={heading.startsWith('#') ? 'number' : undefined}>
                {heading.replace('#', '') || <span className="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

/** A link to a forge or another site. Anything but a web address stays text. */
export function Outward({ href, children }: { href: string | null | undefined; children: ReactNode }) {
  if (!href || !/^https?:\/\//i.test(href)) return children;
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}
