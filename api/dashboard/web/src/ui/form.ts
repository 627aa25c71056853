// Reads and submits forms. Their fields hold their own values, so a refusal leaves what was typed.

import { type KeyboardEvent, type SubmitEvent, useState } from 'react';

export class Form {
  constructor(private readonly data = new FormData()) {}

  text(name: string): string {
    const value = this.data.get(name);
    return typeof value === 'string' ? value : '';
  }

  /** Undefined when it is blank, which leaves the choice to the server. */
  optional(name: string): string | undefined {
    return this.text(name).trim() || undefined;
  }

  number(name: string): number | undefined {
    return this.optional(name) === undefined ? undefined : Number(this.text(name));
  }

  flag(name: string): boolean {
    return this.data.has(name);
  }

  choice<Value extends string>(name: string, values: readonly Value[]): Value | undefined {
    return values.find((value) => value === this.text(name));
  }

  all(name: string): string[] {
    return this.data
      .getAll(name)
      .map((value) => String(value).trim())
      .filter(Boolean);
  }

  lines(name: string): string[] {
    return this.split(name, '\n');
  }

  commas(name: string): string[] {
    return this.split(name, ',');
  }

  private split(name: string, separator: string): string[] {
    return this.text(name)
      .split(separator)
      .map((item) => item.trim())
      .filter(Boolean);
  }
}

/** Undefined for an empty list, which leaves the server's as it is. */
export function ifAny<Item>(items: Item[]): Item[] | undefined {
  return items.length ? items : undefined;
}

interface Submission {
  isBusy: boolean;
  error: Error | null;
  /** For the form's element. Ctrl+Enter submits it from any field. */
  handlers: {
    onSubmit: (event: SubmitEvent<HTMLFormElement>) => void;
    onKeyDown: (event: KeyboardEvent<HTMLFormElement>) => void;
  };
}

export function useSubmission(run: (form: Form) => Promise<unknown>): Submission {
  const [state, setState] = useState<Omit<Submission, 'handlers'>>({ isBusy: false, error: null });
  const onSubmit = (event: SubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    if (state.isBusy) return;
    setState({ isBusy: true, error: null });
    run(new Form(new FormData(event.currentTarget, event.nativeEvent.submitter))).then(
      () => setState({ isBusy: false, error: null }),
      (error: Error) => setState({ isBusy: false, error }),
    );
  };
  const onKeyDown = (event: KeyboardEvent<HTMLFormElement>) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return { ...state, handlers: { onSubmit, onKeyDown } };
}

/** Text that outlasts its field, and a reload, until it is set to nothing. */
export function useDraft(name: string): [string, (text: string) => void] {
  const key = `flightdeck.draft.${name}`;
  const [text, setText] = useState(() => sessionStorage.getItem(key) ?? '');
  const keep = (text: string) => {
    setText(text);
    try {
      if (text) sessionStorage.setItem(key, text);
      else sessionStorage.removeItem(key);
    } catch {
      // The storage is full. The field still has the text.
    }
  };
  return [text, keep];
}
