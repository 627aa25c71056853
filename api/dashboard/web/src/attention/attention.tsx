// All that waits for a person, for every page, and the notification when there is more.

import { useEffect } from 'react';
import { useNavigate } from 'react-router';
import { create } from 'zustand';
import { graphql, type ResultOf } from '../api/graphql';
import { useSubscription } from '../api/hooks';
import { RequestFields } from '../conversation/Request';
import { routeOf } from '../shell/Go';
import { visible, words } from '../ui/format';

const Waiting = graphql(
  `subscription Waiting {
    attention(all: true) {
      id kind state snoozedUntil since subject flightId flight { title } summary nextStep request { ...RequestFields }
    }
  }`,
  [RequestFields],
);

export type Item = ResultOf<typeof Waiting>['attention'][number];

const useItems = create<{ open?: Item[]; aside?: Item[] }>(() => ({}));

/** Undefined until the server has said. */
export function useAttention(): Item[] | undefined {
  return useItems((items) => items.open);
}

/** What was snoozed or acknowledged. */
export function usePutAside(): Item[] | undefined {
  return useItems((items) => items.aside);
}

export function routeTo({ kind, subject, flightId }: Item): string {
  if (!flightId) return routeOf(subject);
  if (kind === 'REVIEW') return `/flights/${flightId}/review?attempt=${subject}`;
  return /^[AC]-/.test(subject) && kind !== 'MESSAGE' ? routeOf(subject) : `/flights/${flightId}/plan`;
}

export const CAN_NOTIFY = 'Notification' in window && 'serviceWorker' in navigator;

/** More than this at once are told as one. */
const MOST_NOTIFICATIONS = 3;

async function notify(items: Item[]): Promise<void> {
  if (!items.length || !CAN_NOTIFY || Notification.permission !== 'granted' || document.hasFocus()) return;
  await navigator.serviceWorker.register('worker.js');
  const worker = await navigator.serviceWorker.ready;
  if (items.length > MOST_NOTIFICATIONS) {
    return worker.showNotification(`${items.length} things need you`, { tag: 'many', data: { route: '/attention' } });
  }
  for (const item of items) {
    // The tag makes one notification of those that several tabs show.
    const body = visible(item.flight ? `${item.flight.title}\n${item.summary}` : item.summary);
    const options = { body, tag: item.id, icon: 'icon.svg', data: { route: routeTo(item) } };
    await worker.showNotification(`${item.subject}: ${words(item.kind)}`, options);
  }
}

export function FollowAttention() {
  const navigate = useNavigate();
  const count = useAttention()?.length;
  useSubscription(
    Waiting,
    () => ({}),
    ({ attention }) => {
      const known = useItems.getState().open && new Set(useItems.getState().open?.map(({ id }) => id));
      const open = attention.filter(({ state }) => state === 'OPEN');
      useItems.setState({ open, aside: attention.filter(({ state }) => state !== 'OPEN') });
      // The count in the title still tells of them if the browser refuses.
      if (known) notify(open.filter(({ id }) => !known.has(id))).catch(() => undefined);
    },
  );
  useEffect(() => {
    document.title = count ? `(${count}) Flightdeck` : 'Flightdeck';
  }, [count]);
  useEffect(() => {
    if (!CAN_NOTIFY) return;
    navigator.serviceWorker.onmessage = ({ data }: MessageEvent<{ route: string }>) => void navigate(data.route);
  }, [navigate]);
  return null;
}
