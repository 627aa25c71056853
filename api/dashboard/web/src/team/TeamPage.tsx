// One project's team.

import { Link, useParams, useSearchParams } from 'react-router';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { useProjects } from '../flight/choices';
import { Options } from '../ui/fields';
import { visible } from '../ui/format';
import { Empty, Loaded, Loading } from '../ui/states';
import { CallPage } from './CallPage';
import { Calls } from './Calls';
import { Chat } from './Chat';
import { Deliveries } from './Deliveries';
import { Reminders } from './Reminders';
import { AddRole } from './RoleForm';
import { Roles } from './Roles';
import { type InTeam, teamRoute, useTeam } from './team';

const TABS = { chat: 'Chat', roles: 'Roles', calls: 'Calls', deliveries: 'Deliveries', reminders: 'Reminders' };

/** A link to a message, a call or a delivery does not say whose it is. */
const Whose = graphql(`
  query Whose($id: ID!) {
    chatMessage(id: $id) { projectId } call(id: $id) { role { projectId } } delivery(id: $id) { projectId }
  }
`);

const LAST_TEAM = 'flightdeck.team';

export function TeamPage() {
  const [{ tab = 'chat', id }, [address]] = [useParams(), useSearchParams()];
  const [projects, whose] = [useProjects(), useRead(Whose, { id: id ?? '' }, { enabled: !!id })];
  if (!projects) return <Loading what="the projects" />;
  if (id) {
    return (
      <Loaded read={whose} what={id}>
        {({ chatMessage, call, delivery }) => {
          const project = (chatMessage ?? call?.role ?? delivery)?.projectId;
          if (!project) return <Empty title={`There is no ${id}`}>Check the address.</Empty>;
          return <Page key={project} project={project} tab={tab} id={id} />;
        }}
      </Loaded>
    );
  }
  const wanted = address.get('of') ?? localStorage.getItem(LAST_TEAM);
  const project = (projects.find(({ id }) => id === wanted) ?? projects.at(-1))?.id;
  if (project) return <Page key={project} project={project} tab={tab} />;
  return (
    <Empty title="No team yet" action={<AddRole />}>
      A role is an agent with a name, a responsibility and a conversation that goes on.
    </Empty>
  );
}

function Page({ project, tab, id }: { project: string; tab: string; id?: string }) {
  const [read, projects] = [useTeam(project), useProjects() ?? []];
  const names = Object.fromEntries(projects.map(({ id, name }) => [id, visible(name)]));
  const choose = (chosen: string) => {
    localStorage.setItem(LAST_TEAM, chosen);
    location.hash = teamRoute(tab, chosen);
  };
  return (
    <>
      <header className="heading stack tight">
        <div className="row wrap">
          <h1 className="grow">Team</h1>
          <select aria-label="Whose team" value={project} onChange={({ target }) => choose(target.value)}>
            <Options options={names} />
          </select>
          <AddRole path={projects.find(({ id }) => id === project)?.folders[0]?.path} team={read.data?.team} />
        </div>
        <nav className="tabs" aria-label="Views of the team">
          {Object.entries(TABS).map(([name, label]) => (
            <Link key={name} to={teamRoute(name, project)} aria-current={name === tab ? 'page' : undefined}>
              {label}
            </Link>
          ))}
        </nav>
      </header>
      <Loaded read={read} what="the team">
        {({ team }) =>
          tab === 'chat' ? (
            <Chat key={id} project={project} team={team} id={id} />
          ) : (
            <div key={`${tab}.${id}`} className="page scroll">
              <Tab tab={tab} id={id} project={project} team={team} />
            </div>
          )
        }
      </Loaded>
    </>
  );
}

function Tab({ tab, id, ...within }: InTeam & { tab: string; id: string | undefined }) {
  if (tab === 'calls') return id ? <CallPage id={id} /> : <Calls {...within} />;
  if (tab === 'deliveries') return <Deliveries {...within} id={id} />;
  return tab === 'reminders' ? <Reminders {...within} /> : <Roles {...within} />;
}
