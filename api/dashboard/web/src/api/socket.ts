// Subscriptions, over one WebSocket that comes back by itself.

import { type Client, CloseCode, createClient } from 'graphql-ws';
import { create } from 'zustand';
import { ENDPOINT, type Refusal, refusalOf } from './client';
import { type Operation, textOf } from './graphql';
import { tokenWasRefused } from './token';

const PING_MS = 10_000;
const LONGEST_RETRY_MS = 3_000;

interface Connection {
  /**
   * Set while it is up, and a new object each time. Subscribers start again whenever it changes, from the position
   * that they have reached; graphql-ws alone would repeat the position that they first asked for.
   */
  line: { client: Client } | null;
  isLost: boolean;
}

export const useConnection = create<Connection>(() => ({ line: null, isLost: false }));

/** Stays connected until the function that it returns is called. */
export function connect(token: string): () => void {
  let silence: number | undefined;
  let isOver = false;
  const client: Client = createClient({
    url: ENDPOINT.replace(/^http/, 'ws'),
    connectionParams: { authorization: `Bearer ${token}` },
    lazy: false,
    keepAlive: PING_MS,
    connectionAckWaitTimeout: 0,
    retryAttempts: Infinity,
    shouldRetry: () => true,
    retryWait: (tries) => new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** tries, LONGEST_RETRY_MS))),
    onNonLazyError: () => useConnection.setState({ line: null, isLost: true }),
    on: {
      connected: () => useConnection.setState({ line: { client }, isLost: false }),
      closed: (event) => {
        clearTimeout(silence);
        if (isOver) return;
        useConnection.setState({ line: null, isLost: true });
        if ((event as CloseEvent).code === CloseCode.Forbidden) tokenWasRefused(token);
      },
      // A network that has gone closes nothing, so only a missing answer shows it.
      ping: (received) => {
        if (!received) silence = setTimeout(() => client.terminate(), PING_MS);
      },
      pong: () => clearTimeout(silence),
    },
  });
  return () => {
    isOver = true;
    useConnection.setState({ line: null, isLost: false });
    Promise.resolve(client.dispose()).catch(() => undefined);
  };
}

export function subscribe<Data, Variables extends Record<string, unknown>>(
  client: Client,
  subscription: Operation<Data, Variables>,
  variables: Variables,
  receive: (data: Data) => void,
  refused: (refusal: Refusal) => void,
): () => void {
  const report = (errors: unknown) => {
    if (Array.isArray(errors) && errors[0]) refused(refusalOf(errors[0]));
  };
  return client.subscribe<Data>(
    { query: textOf(subscription), variables },
    { next: ({ data, errors }) => (data ? receive(data) : report(errors)), error: report, complete: () => undefined },
  );
}
