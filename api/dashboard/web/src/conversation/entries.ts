// A transcript's entries: its end first, earlier ones on demand, and new ones as they come.

import { useInfiniteQuery } from '@tanstack/react-query';
import { use, useMemo, useState } from 'react';
import { ask } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { useFeed, useSubscription } from '../api/hooks';
import { Moment } from '../api/viewer';

const EntryFields = graphql(`
  fragment EntryFields on TranscriptEntry {
    position at actor kind tool reference input failed part { text nextOffset }
  }
`);

export type Entry = ResultOf<typeof EntryFields>;

/** Only an attempt can be asked for its past. */
const Earlier = graphql(
  `query Earlier($id: ID!, $last: Int!, $before: String, $isPast: Boolean!, $asOf: AsOf) {
    conversation(id: $id) @skip(if: $isPast) { ...Stretch }
    attempt(id: $id, asOf: $asOf) @include(if: $isPast) { conversation { ...Stretch } }
  }
  fragment Stretch on Conversation {
    transcript(last: $last, before: $before) { nodes { ...EntryFields } pageInfo { hasPreviousPage startCursor } }
  }`,
  [EntryFields],
);

export const Later = graphql(
  `subscription Later($id: ID!, $after: Position) { transcript(conversationId: $id, after: $after) { ...EntryFields } }`,
  [EntryFields],
);

interface Entries {
  data: Entry[] | undefined;
  error: Error | null;
  refetch: () => unknown;
  /** The position of the first entry that was read. Those that are fetched later go in front of it. */
  anchor: number;
  /** Undefined once the start is there. */
  earlier: (() => Promise<unknown>) | undefined;
}

/** `id` names a conversation or an attempt. With `only`, no more than that many of the last are kept. */
export function useEntries(id: string, only?: number): Entries {
  const position = use(Moment);
  const isPast = position !== null;
  const { data, error, refetch, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: ['transcript', id, only, position],
    queryFn: async ({ pageParam: before }) => {
      const found = await ask(Earlier, { id, last: only ?? 100, before, isPast, asOf: isPast ? { position } : null });
      return (found.conversation ?? found.attempt?.conversation)?.transcript ?? null;
    },
    initialPageParam: null as string | null,
    getNextPageParam: (page) => (page?.pageInfo.hasPreviousPage ? page.pageInfo.startCursor : null),
    placeholderData: (last) => (isPast ? last : undefined),
  });
  const end = data?.pages[0]?.nodes;
  const after = end && !isPast ? (end.at(-1)?.position ?? '0') : undefined;
  const later = useFeed(
    Later,
    (after) => ({ id, after }),
    (data) => data.transcript,
    { after, keep: only },
  );
  const entries = useMemo(
    () =>
      data?.pages
        .toReversed()
        .flatMap((page) => page?.nodes ?? [])
        .concat(later.items)
        .slice(-(only ?? Infinity)),
    [data, later.items, only],
  );
  const earlier = hasNextPage ? () => fetchNextPage({ cancelRefetch: false }) : undefined;
  return { data: entries, error: error ?? later.error, refetch, anchor: Number(end?.[0]?.position ?? 0), earlier };
}

const Deltas = graphql(`subscription Deltas($id: ID!) { deltas(conversationId: $id) { restart text } }`);

/** The message that the agent is writing. */
export function useUnfinished(id: string, isRunning: boolean): string {
  const [text, setText] = useState('');
  const isLive = use(Moment) === null && isRunning;
  const add = ({ deltas }: ResultOf<typeof Deltas>) => setText((text) => (deltas.restart ? '' : text) + deltas.text);
  useSubscription(Deltas, () => ({ id }), add, isLive);
  if (!isLive && text) setText('');
  return text;
}

const Rest = graphql(`
  query Rest($id: ID!, $position: Position!, $offset: BigInt) {
    conversation(id: $id) { entry(position: $position) { part(offset: $offset, limit: 1048576) { text nextOffset } } }
  }
`);

/** The entry, with the next part of its text added. */
export async function readOn(id: string, entry: Entry): Promise<Entry> {
  const { conversation } = await ask(Rest, { id, position: entry.position, offset: entry.part.nextOffset });
  const { text, nextOffset } = conversation?.entry?.part ?? { text: '', nextOffset: null };
  return { ...entry, part: { text: entry.part.text + text, nextOffset } };
}
