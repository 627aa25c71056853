// Buttons that change something. Each is left out for whoever may not use it.

import { Ellipsis } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type Scope, useMay } from '../api/viewer';
import { FormDialog, type FormDialogProps, openDialog } from './Dialog';
import { Form } from './form';
import { toast } from './toast';

interface ButtonProps {
  label: string;
  /** With an icon, the label is only spoken. */
  icon?: ReactNode;
  tone?: 'primary' | 'danger' | 'plain';
  needs?: Scope;
}

function Button({ label, icon, tone, needs, ...button }: ButtonProps & { onClick: () => void; 'aria-busy'?: boolean }) {
  if (!useMay(needs)) return null;
  const named = icon ? { 'aria-label': label, title: label, className: 'plain icon' } : { className: tone };
  return (
    <button type="button" {...named} {...button}>
      {icon ?? label}
    </button>
  );
}

export function Opens({ dialog, ...button }: ButtonProps & { dialog: ReactNode }) {
  return <Button {...button} onClick={() => openDialog(dialog)} />;
}

type ActionProps = ButtonProps &
  Pick<FormDialogProps, 'run' | 'size'> & { title?: string; confirm?: string; children?: ReactNode };

/** With children, it shows them in a dialog first: the consequences, and any fields. Without, it acts at once. */
export function Action({ run, title, confirm, size, children, ...button }: ActionProps) {
  const [isBusy, setBusy] = useState(false);
  if (children) {
    const dialog = (
      <FormDialog
        title={title ?? button.label}
        confirm={confirm ?? button.label}
        tone={button.tone === 'danger' ? 'danger' : 'primary'}
        size={size}
        run={run}
      >
        {children}
      </FormDialog>
    );
    return <Opens {...button} dialog={dialog} />;
  }
  const start = () => {
    if (isBusy) return;
    setBusy(true);
    void run(new Form())
      .catch(toast)
      .finally(() => setBusy(false));
  };
  return <Button {...button} aria-busy={isBusy} onClick={start} />;
}

/** The actions that are seldom needed. */
export function Menu({ label, children }: { label: string; children: ReactNode }) {
  if (!useMay()) return null;
  const close = (menu: HTMLDetailsElement) => {
    menu.open = false;
    menu.querySelector('summary')?.focus();
  };
  return (
    <details
      className="menu"
      onBlur={({ currentTarget: menu, relatedTarget }) => (menu.open &&= menu.contains(relatedTarget))}
      onKeyDown={({ key, currentTarget }) => key === 'Escape' && close(currentTarget)}
      onClick={({ target, currentTarget }) => target instanceof HTMLButtonElement && close(currentTarget)}
    >
      <summary className="button plain icon" aria-label={label} title={label}>
        <Ellipsis />
      </summary>
      {/* Safari gives a clicked button no focus, which would close the menu before the click. */}
      <div onMouseDown={(event) => event.preventDefault()}>{children}</div>
    </details>
  );
}
