// The bearer token of this browser, which all of its tabs share.

import { create } from 'zustand';

const KEY = 'flightdeck.token';

interface Held {
  token: string | null;
  /** Why there is none any more. */
  reason?: string;
}

export const useToken = create<Held>(() => ({ token: localStorage.getItem(KEY) }));

export function keepToken(token: string): void {
  localStorage.setItem(KEY, token);
  useToken.setState({ token }, true);
}

export function forgetToken(reason?: string): void {
  localStorage.removeItem(KEY);
  useToken.setState({ token: null, reason }, true);
}

/** A late refusal of an older token must not sign out its successor. */
export function tokenWasRefused(token: string | null): void {
  if (token === useToken.getState().token) forgetToken('Your sign-in has expired, or was revoked.');
}

addEventListener('storage', () => useToken.setState({ token: localStorage.getItem(KEY) }));
