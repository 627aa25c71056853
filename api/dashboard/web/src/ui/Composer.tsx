import type { ReactNode } from 'react';
import { useMay } from '../api/viewer';
import { type Form, useDraft, useSubmission } from './form';
import { Trouble } from './states';

interface ComposerProps {
  /** Names the draft, which is kept until it has been sent. Give the same as `key`. */
  draft: string;
  label: string;
  send?: string;
  autoFocus?: boolean;
  run: (text: string, form: Form) => Promise<unknown>;
  /** Further fields and buttons. */
  children?: ReactNode;
}

export function Composer({ draft, label, send = 'Send', autoFocus, run, children }: ComposerProps) {
  const [text, setText] = useDraft(draft);
  const { isBusy, error, handlers } = useSubmission(async (form) => {
    await run(text, form);
    setText('');
  });
  if (!useMay()) return null;
  return (
    <form className="composer" {...handlers}>
      <Trouble problem={error} />
      <div className="row wrap">
        <textarea
          required
          rows={1}
          aria-label={label}
          placeholder={label}
          autoFocus={autoFocus}
          readOnly={isBusy}
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button aria-busy={isBusy} title="Ctrl+Enter">
          {send}
        </button>
        {children}
      </div>
    </form>
  );
}
