// A terminal, with its status line, and the ways to open one.

import { Square } from 'lucide-react';
import { lazy, Suspense } from 'react';
import { useNavigate } from 'react-router';
import { act, mutate } from '../api/client';
import { graphql, type Named, type ResultOf } from '../api/graphql';
import { Action } from '../ui/Action';
import { Dot } from '../ui/Badge';
import { visible } from '../ui/format';
import { Loading } from '../ui/states';

const Screen = lazy(() => import('./Screen'));

export const TerminalFields = graphql(`fragment TerminalFields on Terminal { id shortId state statusLine }`);

export type Terminal = ResultOf<typeof TerminalFields>;

const Open = graphql(
  `mutation OpenTerminal($input: OpenTerminalInput!) { openTerminal(input: $input) { terminal { shortId } } }`,
);

export function useOpenTerminal(): (input: Named<'OpenTerminalInput'>) => Promise<void> {
  const navigate = useNavigate();
  return async (input) => navigate(`/workspaces/${(await mutate(Open, input)).openTerminal.terminal.shortId}`);
}

/** `beside` is an attempt or a conversation. */
export function OpenTerminal({ beside }: { beside: string }) {
  const open = useOpenTerminal();
  return <Action label="Open a terminal there" run={() => open({ beside })} />;
}

export function TerminalView({ terminal: { id, shortId, state, statusLine } }: { terminal: Terminal }) {
  return (
    <>
      <Suspense fallback={<Loading what="the terminal" />}>
        <Screen key={id} id={id} isLive={state !== 'ENDED'} />
      </Suspense>
      <footer className="row">
        <Dot state={state} />
        <span className="id">{shortId}</span>
        <small className="clip grow" title={`${visible(statusLine)}\nCtrl+] leaves the terminal.`}>
          {visible(statusLine)}
        </small>
        {state !== 'ENDED' && (
          <Action
            label={`Kill ${shortId}`}
            confirm="Kill"
            icon={<Square />}
            tone="danger"
            run={() => act('killTerminal', { terminalId: id })}
          >
            <p>Its program ends, with all that it started. What it has shown stays.</p>
          </Action>
        )}
      </footer>
    </>
  );
}
