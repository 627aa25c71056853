import { use } from 'react';
import { Link, useParams } from 'react-router';
import { act } from '../api/client';
import { forgetToken } from '../api/token';
import { SessionContext } from '../api/viewer';
import { AllowNotifications } from '../attention/AttentionPage';
import { setTheme, THEMES, useTheme } from '../shell/theme';
import { Action } from '../ui/Action';
import { Options } from '../ui/fields';
import { words } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Agents } from './Agents';
import { Forges } from './Forges';
import { Profiles } from './Profiles';
import { Rules } from './Rules';
import { Tokens } from './Tokens';

const TABS = {
  agents: <Agents />,
  profiles: <Profiles />,
  rules: <Rules />,
  forges: <Forges />,
  tokens: <Tokens />,
  browser: <Browser />,
};

export function SettingsPage() {
  const { tab } = useParams();
  const [chosen, content] = Object.entries(TABS).find(([name]) => name === tab) ?? ['agents', TABS.agents];
  return (
    <>
      <header className="heading stack tight">
        <h1>Settings</h1>
        <nav className="tabs" aria-label="Settings">
          {Object.keys(TABS).map((name) => (
            <Link key={name} to={`/settings/${name}`} aria-current={name === chosen ? 'page' : undefined}>
              {words(name)}
            </Link>
          ))}
        </nav>
      </header>
      <div className="page scroll">{content}</div>
    </>
  );
}

function Browser() {
  const [session, theme] = [use(SessionContext), useTheme()];
  if (!session) return null;
  const { viewer, server } = session;
  const signOut = (
    <>
      {viewer.name !== 'owner' && (
        <Action
          label="Sign out and revoke"
          tone="danger"
          needs="ADMIN"
          run={() => act('revokeToken', { name: viewer.name }).then(() => forgetToken())}
        >
          <p>The token {viewer.name} stops working, wherever it is used.</p>
        </Action>
      )}
      <button type="button" onClick={() => forgetToken()}>
        Sign out
      </button>
    </>
  );
  return (
    <Panel title="This browser" actions={signOut}>
      <Figures
        className="facts"
        figures={{
          'Signed in as': `${viewer.name}, with the ${viewer.scope?.toLowerCase()} scope`,
          Theme: (
            <select aria-label="Theme" value={theme} onChange={({ target }) => setTheme(target.value)}>
              <Options options={THEMES} />
            </select>
          ),
          Notifications: <AllowNotifications />,
          Server: `Flightdeck ${server.version}`,
          More: (
            <>
              <a href="graphiql">The API explorer</a>
              <a href="licences.txt">Licences of the libraries</a>
            </>
          ),
        }}
      />
    </Panel>
  );
}
