// Notes that belong to no place on the page. An error stays until it is dismissed.

import { X } from 'lucide-react';
import { create } from 'zustand';
import { type Problem, Trouble } from './states';

const MOST = 3;
const WARNING_MS = 20_000;

const useToasts = create<{ problem: Problem; tone: 'bad' | 'warn' }[]>(() => []);

function dismiss(message: string): void {
  useToasts.setState((toasts) => toasts.filter(({ problem }) => problem.message !== message), true);
}

export function toast(problem: Problem, tone: 'bad' | 'warn' = 'bad'): void {
  dismiss(problem.message);
  useToasts.setState((toasts) => [...toasts, { problem, tone }].slice(-MOST), true);
  if (tone === 'warn') setTimeout(() => dismiss(problem.message), WARNING_MS);
}

export function warnOf({ warnings }: { warnings: string[] }): void {
  for (const message of warnings) toast({ message }, 'warn');
}

export function Toasts() {
  return (
    <div className="toasts" aria-live="polite">
      {useToasts().map(({ problem, tone }) => (
        <Trouble key={problem.message} problem={problem} tone={tone}>
          <button type="button" className="plain icon" aria-label="Dismiss" onClick={() => dismiss(problem.message)}>
            <X />
          </button>
        </Trouble>
      ))}
    </div>
  );
}
