// Who is signed in, and what they may do here.

import { createContext, use } from 'react';
import { graphql, type Named, type ResultOf } from './graphql';

export const Session = graphql(`query Session { viewer { name scope } server { version mode hostId } }`);

export const SessionContext = createContext<ResultOf<typeof Session> | null>(null);

/** Set around what is only to be looked at: the past, and the monitor. */
export const Looking = createContext(false);

/** The position that everything inside answers for. Null is the present. */
export const Moment = createContext<string | null>(null);

export type Scope = Named<'Scope'>;

export const SCOPES: Scope[] = ['READ', 'OPERATE', 'ADMIN'];

export function useScope(needed: Scope): boolean {
  const scope = use(SessionContext)?.viewer.scope;
  return !!scope && SCOPES.indexOf(scope) >= SCOPES.indexOf(needed);
}

/** Whether to offer a change at all. The server decides whether it is made. */
export function useMay(needed: Scope = 'OPERATE'): boolean {
  return useScope(needed) && use(SessionContext)?.server.mode === 'ACTIVE' && !use(Looking);
}
