// The bearer token of this browser, which its tabs share unless one has its own.

import { create } from 'zustand';

const KEY = 'flightdeck.token';

interface Held {
  token: string | null;
  /** Why there is none any more. */
  reason?: string;
}

function store(): Storage {
  return sessionStorage.getItem(KEY) ? sessionStorage : localStorage;
}

export const useToken = create<Held>(() => ({ token: store().getItem(KEY) }));

/** A monitor's token must not take the buttons from the tabs of a browser that is signed in already. */
export function keepToken(token: string, isMonitor = false): void {
  sessionStorage.removeItem(KEY);
  (isMonitor && localStorage.getItem(KEY) ? sessionStorage : localStorage).setItem(KEY, token);
  useToken.setState({ token }, true);
}

export function forgetToken(reason?: string): void {
  store().removeItem(KEY);
  useToken.setState({ token: null, reason }, true);
}

/** A late refusal of an older token must not sign out its successor. */
export function tokenWasRefused(token: string | null): void {
  if (token === useToken.getState().token) forgetToken('Your sign-in has expired, or was revoked.');
}

addEventListener('storage', () => useToken.setState({ token: store().getItem(KEY) }));
