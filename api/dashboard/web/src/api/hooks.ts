// How components read: once, live, in pages, or as a feed.

import { keepPreviousData, useInfiniteQuery, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { useEffect, useEffectEvent, useMemo, useRef, useState } from 'react';
import type { Concern } from './changes';
import { ask } from './client';
import { type Operation, textOf } from './graphql';
import { subscribe, useConnection } from './socket';

interface Options<Data> {
  /** The events that make it be read again. With none, it is read once. */
  when?: Concern<Data>;
  enabled?: boolean;
  /** Whether the last answer stays up while the one for new variables is read. */
  steady?: boolean;
  /** For what changes with no event, such as a countdown. */
  everyMs?: number;
  /** How long an answer outlasts the last component that shows it. */
  keepMs?: number;
  /** It is read anew when this changes, although its variables have not. */
  version?: unknown;
}

export function useRead<Data, Variables extends object>(
  query: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
  { when, enabled, steady, everyMs, keepMs = 0, version }: Options<NoInfer<Data>> = {},
): UseQueryResult<Data> {
  return useQuery<Data>({
    queryKey: [textOf(query), variables, version],
    queryFn: () => ask(query, variables),
    meta: { concern: when },
    enabled,
    placeholderData: steady ? keepPreviousData : undefined,
    refetchInterval: everyMs,
    gcTime: keepMs,
  });
}

export interface Page<Node> {
  nodes: Node[];
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
}

export interface Pages<Node> {
  /** Undefined until the first page is there. */
  data: Node[] | undefined;
  error: Error | null;
  refetch: () => unknown;
  /** Undefined when there is no more. */
  more: (() => void) | undefined;
  isFetching: boolean;
}

/** `whole` reads on to the last page, without being asked. */
export function usePages<Data, Variables extends { after?: string | null }, Node>(
  query: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
  pageOf: (data: NoInfer<Data>) => Page<Node> | null | undefined,
  { when, enabled, steady, everyMs, version, whole }: Options<unknown> & { whole?: boolean } = {},
): Pages<Node> {
  const { data, error, refetch, hasNextPage, fetchNextPage, isFetching } = useInfiniteQuery({
    queryKey: [textOf(query), variables, version],
    queryFn: async ({ pageParam }) => pageOf(await ask(query, { ...variables, after: pageParam })) ?? null,
    initialPageParam: null as string | null,
    getNextPageParam: (page) => (page?.pageInfo.hasNextPage ? page.pageInfo.endCursor : null),
    meta: { concern: when },
    enabled,
    placeholderData: steady ? keepPreviousData : undefined,
    refetchInterval: everyMs,
  });
  const pageCount = data?.pages.length;
  useEffect(() => {
    if (whole && hasNextPage && !isFetching && !error) void fetchNextPage();
  }, [whole, hasNextPage, isFetching, error, fetchNextPage, pageCount]);
  const nodes = useMemo(() => data?.pages.flatMap((page) => page?.nodes ?? []), [data]);
  const more = hasNextPage ? () => void fetchNextPage({ cancelRefetch: false }) : undefined;
  return { data: nodes, error, refetch, more, isFetching };
}

/**
 * Subscribes while the server is there, and again whenever it is back. `variables` is asked anew each time, and only
 * then: give the component a `key` if what it follows can change.
 */
export function useSubscription<Data, Variables extends Record<string, unknown>>(
  subscription: Operation<Data, Variables>,
  variables: () => NoInfer<Variables>,
  receive: (data: NoInfer<Data>) => void,
  enabled = true,
): Error | null {
  const line = useConnection((connection) => connection.line);
  const [refused, setRefused] = useState<{ line: unknown; error: Error }>();
  const latestVariables = useEffectEvent(variables);
  const onData = useEffectEvent(receive);
  useEffect(() => {
    if (!line || !enabled) return;
    return subscribe(line.client, subscription, latestVariables(), onData, (error) => setRefused({ line, error }));
  }, [line, enabled, subscription]);
  return refused?.line === line ? refused.error : null;
}

const BATCH_MS = 60;

/** A list that only grows, from `after` on. It misses and repeats nothing across a reconnect. */
export function useFeed<Data, Variables extends Record<string, unknown>, Item extends { position: string }>(
  subscription: Operation<Data, Variables>,
  variables: (after: string) => NoInfer<Variables>,
  itemOf: (data: NoInfer<Data>) => Item,
  { after, keep = Infinity }: { after: string | undefined; keep?: number },
): { items: Item[]; error: Error | null } {
  const [items, setItems] = useState<Item[]>([]);
  const feed = useRef({ last: undefined as string | undefined, batch: [] as Item[] });
  const receive = (data: Data) => {
    const item = itemOf(data);
    feed.current.last = item.position;
    if (feed.current.batch.push(item) > 1) return;
    setTimeout(() => {
      const batch = feed.current.batch.splice(0);
      setItems((items) => items.concat(batch).slice(-keep));
    }, BATCH_MS);
  };
  const start = () => variables(feed.current.last ?? after ?? '0');
  return { items, error: useSubscription(subscription, start, receive, after !== undefined) };
}
