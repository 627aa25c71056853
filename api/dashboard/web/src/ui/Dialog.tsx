// Dialogs belong to the app, not to the button that opened them: that may go while a person is still typing.

import { X } from 'lucide-react';
import { createContext, type ReactNode, use, useId, useLayoutEffect, useRef } from 'react';
import { create } from 'zustand';
import { type Form, useSubmission } from './form';
import { Trouble } from './states';

const useDialogs = create<{ key: number; dialog: ReactNode }[]>(() => []);
const Key = createContext(0);
let opened = 0;

export function openDialog(dialog: ReactNode): void {
  useDialogs.setState((open) => [...open, { key: ++opened, dialog }], true);
}

function useClose(): () => void {
  const own = use(Key);
  return () => useDialogs.setState((open) => open.filter(({ key }) => key !== own), true);
}

export function Dialogs() {
  return useDialogs().map(({ key, dialog }) => (
    <Key key={key} value={key}>
      {dialog}
    </Key>
  ));
}

interface DialogProps {
  title: string;
  size?: 'wide' | 'side';
  /** It cannot be closed meanwhile. */
  isBusy?: boolean;
  /** For one that a route shows, and `openDialog` does not. */
  onClose?: () => void;
  children: ReactNode;
}

/** A slip on Escape must not cost a paragraph, so a button has to close such a dialog. A draft is kept anyway. */
function wouldLoseText(dialog: HTMLDialogElement): boolean {
  return [...dialog.querySelectorAll('textarea')].some(({ value, defaultValue }) => value !== defaultValue);
}

export function Dialog({ title, size, isBusy, onClose, children }: DialogProps) {
  const [id, ownClose] = [useId(), useClose()];
  const element = useRef<HTMLDialogElement>(null);
  const close = onClose ?? ownClose;
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    if (size !== 'side') dialog?.querySelector<HTMLElement>('textarea, input, select, .primary')?.focus();
    // Closing it gives the focus back to where it was.
    return () => dialog?.close();
  }, [size]);
  return (
    <dialog
      ref={element}
      className={size}
      aria-labelledby={id}
      onCancel={(event) => (isBusy || wouldLoseText(event.currentTarget)) && event.preventDefault()}
      onClose={(event) => event.currentTarget.open || close()}
    >
      <header className="row">
        <h2 id={id} className="grow">
          {title}
        </h2>
        <button type="button" className="plain icon" aria-label="Close" disabled={isBusy} onClick={close}>
          <X />
        </button>
      </header>
      {children}
    </dialog>
  );
}

export interface FormDialogProps {
  title: string;
  /** The button that submits it. */
  confirm: string;
  tone?: 'primary' | 'danger';
  size?: 'wide';
  run: (form: Form) => Promise<unknown>;
  /** Goes at the start of the row of buttons. */
  footer?: ReactNode;
  children: ReactNode;
}

/** It closes once `run` has succeeded. A refusal is shown in it. */
export function FormDialog({ title, confirm, tone, size, run, footer, children }: FormDialogProps) {
  const close = useClose();
  const { isBusy, error, handlers } = useSubmission((form) => run(form).then(close));
  return (
    <Dialog title={title} size={size} isBusy={isBusy}>
      <form {...handlers}>
        <div className="body stack">{children}</div>
        <Trouble problem={error} />
        {/* The first button is the one that Enter presses, so it comes first, and is drawn last. */}
        <footer className="row wrap">
          <button className={tone ?? 'primary'} aria-busy={isBusy}>
            {confirm}
          </button>
          <button type="button" disabled={isBusy} onClick={close}>
            Close
          </button>
          {footer}
        </footer>
      </form>
    </Dialog>
  );
}
