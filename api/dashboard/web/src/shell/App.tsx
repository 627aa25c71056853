// The routes. They are in the address's fragment, so any proxy can serve them, and no sign-in link reaches a log.

import { lazy, useEffect } from 'react';
import { Navigate, Route, Routes } from 'react-router';
import { queries, useChanges } from '../api/changes';
import { useRead } from '../api/hooks';
import { connect } from '../api/socket';
import { useToken } from '../api/token';
import { Session, SessionContext } from '../api/viewer';
import { AttemptPage } from '../attempt/AttemptPage';
import { AttentionPage } from '../attention/AttentionPage';
import { FollowAttention } from '../attention/attention';
import { ConversationsPage } from '../conversation/ConversationsPage';
import { FlightsPage } from '../flight/FlightsPage';
import { HostsPage } from '../host/HostsPage';
import { Board } from '../issue/Board';
import { MemoryPage } from '../memory/MemoryPage';
import { Monitor } from '../monitor/Monitor';
import { SettingsPage } from '../settings/SettingsPage';
import { TeamPage } from '../team/TeamPage';
import { Dialogs } from '../ui/Dialog';
import { Empty, Loaded } from '../ui/states';
import { Toasts } from '../ui/toast';
import { WorkspacesPage } from '../workspace/WorkspacesPage';
import { Banner } from './Banner';
import { Go } from './Go';
import { Shell } from './Shell';
import { ByLink, SignIn } from './SignIn';

const CostsPage = lazy(async () => ({ default: (await import('../cost/CostsPage')).CostsPage }));

export function App() {
  const token = useToken((held) => held.token);
  return (
    <Routes>
      <Route path="sign-in/:code/*" element={<ByLink />} />
      <Route path="*" element={token ? <SignedIn key={token} token={token} /> : <SignIn />} />
    </Routes>
  );
}

function SignedIn({ token }: { token: string }) {
  useEffect(() => {
    const disconnect = connect(token);
    return () => {
      disconnect();
      void queries.resetQueries({ type: 'inactive' });
    };
  }, [token]);
  const edition = useChanges();
  const session = useRead(Session, {}, { when: ({ type }) => type === 'log.activated' });
  return (
    <SessionContext value={session.data ?? null}>
      <Banner />
      <Loaded read={{ ...session, error: session.data ? null : session.error }} what="Flightdeck">
        {() => <Pages key={edition} />}
      </Loaded>
      <Dialogs />
      <Toasts />
    </SessionContext>
  );
}

function Pages() {
  return (
    <>
      <FollowAttention />
      <Routes>
        <Route path="monitor/:id?" element={<Monitor />} />
        <Route element={<Shell />}>
          <Route index element={<Navigate to="/flights" replace />} />
          <Route path="flights/:id?/:tab?" element={<FlightsPage />} />
          <Route path="attempts/:id" element={<FlightsPage detail={<AttemptPage />} />} />
          <Route path="attention" element={<AttentionPage />} />
          <Route path="conversations/:id?/:tab?" element={<ConversationsPage />} />
          <Route path="team/:tab?/:id?" element={<TeamPage />} />
          <Route path="workspaces/:id?" element={<WorkspacesPage />} />
          <Route path="hosts/:tab?/:id?" element={<HostsPage />} />
          <Route path="issues/:id?" element={<Board />} />
          <Route path="memory/:tab?/:id?" element={<MemoryPage />} />
          <Route path="costs" element={<CostsPage />} />
          <Route path="settings/:tab?" element={<SettingsPage />} />
          <Route path="go/:id" element={<Go />} />
          <Route
            path="*"
            element={<Empty title="No such page">Check the address, or choose a page from the menu.</Empty>}
          />
        </Route>
      </Routes>
    </>
  );
}
