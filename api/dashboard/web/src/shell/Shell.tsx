// The frame around every page but the monitor.

import {
  Bell,
  Brain,
  ChartColumn,
  Keyboard,
  MessagesSquare,
  Monitor,
  Plane,
  Server,
  Settings,
  SquareKanban,
  SquareTerminal,
  SunMoon,
  Users,
} from 'lucide-react';
import { Component, type ReactNode, Suspense } from 'react';
import { NavLink, Outlet, useLocation, useNavigate } from 'react-router';
import { useMay } from '../api/viewer';
import { useAttention } from '../attention/attention';
import { Launch } from '../flight/Launch';
import { openDialog } from '../ui/Dialog';
import { Empty, Loading } from '../ui/states';
import { Shortcuts, useKey } from './keys';
import { toggleTheme } from './theme';

const PLACES = [
  { to: '/flights', label: 'Flights', letter: 'f', icon: <Plane /> },
  { to: '/attention', label: 'Attention', letter: 'a', icon: <Bell /> },
  { to: '/conversations', label: 'Conversations', letter: 'c', icon: <MessagesSquare /> },
  { to: '/team', label: 'Team', letter: 't', icon: <Users /> },
  { to: '/workspaces', label: 'Workspaces', letter: 'w', icon: <SquareTerminal /> },
  { to: '/issues', label: 'Issues', letter: 'i', icon: <SquareKanban /> },
  { to: '/memory', label: 'Memory', letter: 'r', icon: <Brain /> },
  { to: '/costs', label: 'Costs', letter: 'o', icon: <ChartColumn /> },
  { to: '/hosts', label: 'Hosts', letter: 'h', icon: <Server /> },
  { to: '/monitor', label: 'Monitor', letter: 'm', icon: <Monitor /> },
  { to: '/settings', label: 'Settings', letter: 's', icon: <Settings /> },
];

export function Shell() {
  const { pathname } = useLocation();
  const showShortcuts = () => openDialog(<Shortcuts />);
  useKey('n', () => openDialog(<Launch />), useMay());
  useKey('?', showShortcuts);
  useKey('/', () => document.querySelector<HTMLElement>('input[type=search]')?.focus());
  return (
    <div className="shell">
      <nav className="rail" aria-label="Pages">
        <img src="icon.svg" alt="Flightdeck" width={24} height={24} />
        {PLACES.map((place) => (
          <Place key={place.to} {...place} />
        ))}
        <span className="grow" />
        <button type="button" aria-label="Keyboard shortcuts" title="Keyboard shortcuts (?)" onClick={showShortcuts}>
          <Keyboard />
        </button>
        <button type="button" aria-label="Switch between light and dark" title="Light or dark" onClick={toggleTheme}>
          <SunMoon />
        </button>
      </nav>
      <main>
        <Guard page={pathname}>
          <Suspense fallback={<Loading what="the page" />}>
            <Outlet />
          </Suspense>
        </Guard>
      </main>
    </div>
  );
}

function Place({ to, label, letter, icon }: (typeof PLACES)[number]) {
  const navigate = useNavigate();
  const waiting = useAttention()?.length;
  const count = to === '/attention' && waiting ? waiting : null;
  useKey(`g>${letter}`, () => void navigate(to));
  return (
    <NavLink to={to} aria-label={count ? `${label}: ${count}` : label} title={`${label} (g ${letter})`}>
      {icon}
      {count && <span className="count">{count > 99 ? '99+' : count}</span>}
    </NavLink>
  );
}

/** Keeps a fault in one page from taking the menu with it. */
class Guard extends Component<{ page: string; children: ReactNode }, { fault: Error | null }> {
  state: { fault: Error | null } = { fault: null };

  static getDerivedStateFromError(fault: Error) {
    return { fault };
  }

  componentDidUpdate(before: { page: string }) {
    if (this.state.fault && before.page !== this.props.page) this.setState({ fault: null });
  }

  render() {
    if (!this.state.fault) return this.props.children;
    const reload = (
      <button type="button" onClick={() => location.reload()}>
        Reload
      </button>
    );
    return (
      <Empty title="This page could not be shown" action={reload}>
        {this.state.fault.message}. If the server was upgraded, a reload fetches the new dashboard.
      </Empty>
    );
  }
}
