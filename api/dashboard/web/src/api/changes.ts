// Keeps what is on the screen current. One subscription follows the log, and each query says which events concern it.

import { type Query, QueryClient } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { ask } from './client';
import { graphql, type ResultOf } from './graphql';
import { subscribe, useConnection } from './socket';

const Head = graphql(`query Head { server { logId position } }`);

const Changes = graphql(`
  subscription Changes($after: Position) { events(after: $after) { position type streamId flightId } }
`);

export type Change = ResultOf<typeof Changes>['events'];

export type Concern<Data> = (change: Change, data: Data) => boolean;

declare module '@tanstack/react-query' {
  interface Register {
    queryMeta: { concern?: Concern<never> };
  }
}

export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, staleTime: Infinity, gcTime: 0, networkMode: 'always' } },
});

/** An event of one of these kinds, such as `issue` for `issue.moved`. */
export function ofKind(...kinds: string[]): (change: Change) => boolean {
  return ({ type }) => kinds.some((kind) => type.startsWith(`${kind}.`));
}

/** Anything but an agent's output, which transcripts follow by themselves. */
export function isNews({ type }: Change): boolean {
  return !type.startsWith('conversation.output_');
}

const SHORTEST_REST_MS = 120;
const RETRY_MS = 2_000;

/** The queries that are being read again, and whether each has been overtaken meanwhile. */
const refreshing = new Map<Query, boolean>();

/** A query rests for twice as long as it took, so that a busy log cannot keep the server or the page busy. */
async function refresh(query: Query): Promise<void> {
  const isUnderWay = refreshing.has(query);
  refreshing.set(query, true);
  if (isUnderWay) return;
  while (refreshing.get(query)) {
    await query.promise?.catch(() => undefined);
    refreshing.set(query, false);
    const began = performance.now();
    await queries.invalidateQueries({ queryKey: query.queryKey, exact: true }, { cancelRefetch: false });
    await new Promise((resolve) => setTimeout(resolve, Math.max(SHORTEST_REST_MS, 2 * (performance.now() - began))));
  }
  refreshing.delete(query);
}

function refreshAll(isDue: (query: Query) => boolean): void {
  for (const query of queries.getQueryCache().getAll().filter(isDue)) void refresh(query);
}

function concerns(change: Change, { meta, state }: Query): boolean {
  return meta?.concern !== undefined && (state.data === undefined || meta.concern(change, state.data as never));
}

/**
 * Follows the log. The number that it returns goes up when what was read before can no longer be trusted: after a
 * redaction, or when the server has come back with another log or a shorter one.
 */
export function useChanges(): number {
  const line = useConnection((connection) => connection.line);
  const [edition, setEdition] = useState(0);
  const [tries, setTries] = useState(0);
  const seen = useRef<ResultOf<typeof Head>['server']>(null);

  useEffect(() => {
    if (!line) return;
    let [stop, isOver] = [() => {}, false];
    const retry = () => setTimeout(() => isOver || setTries(tries + 1), RETRY_MS);
    const startOver = () => {
      void queries.resetQueries();
      setEdition((edition) => edition + 1);
    };
    const follow = async () => {
      const [last, { server }] = [seen.current, await ask(Head, {})];
      if (isOver) return;
      const isSameLog = last?.logId === server.logId && Number(last.position) <= Number(server.position);
      const from = isSameLog ? last : server;
      seen.current = from;
      if (last && !isSameLog) startOver();
      const receive = ({ events: change }: ResultOf<typeof Changes>) => {
        seen.current = { ...from, position: change.position };
        if (change.type === 'log.redacted') startOver();
        else refreshAll((query) => concerns(change, query));
      };
      stop = subscribe(line.client, Changes, { after: from.position }, receive, retry);
      refreshAll(({ meta, state }) => meta?.concern !== undefined || state.status === 'error');
    };
    follow().catch(retry);
    return () => {
      isOver = true;
      stop();
    };
  }, [line, tries]);

  return edition;
}
