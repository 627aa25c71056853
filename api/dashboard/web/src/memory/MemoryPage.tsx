// What is remembered of one project, or globally.

import { Link, useParams, useSearchParams } from 'react-router';
import { useProjects } from '../flight/choices';
import { Options } from '../ui/fields';
import { visible } from '../ui/format';
import { Empty, Loading } from '../ui/states';
import { Curator } from './Curator';
import { Memories } from './Memories';
import { Notes } from './Notes';
import { Patterns } from './Patterns';
import { Search } from './Search';
import { TrackRecord } from './TrackRecord';
import { GLOBAL, memoryRoute, type Whose } from './whose';

const TABS = {
  search: 'Search',
  memories: 'Memories',
  patterns: 'Patterns',
  notes: 'Notes',
  record: 'Track record',
  settings: 'Settings',
};

export function MemoryPage() {
  const [{ tab = 'search', id }, [address, setAddress]] = [useParams(), useSearchParams()];
  const projects = useProjects();
  if (!projects) return <Loading what="the projects" />;
  const chosen = address.get('of') ?? projects.at(-1)?.id ?? GLOBAL;
  const names = Object.fromEntries(projects.map(({ id, name }) => [id, visible(name)]));
  return (
    <>
      <header className="heading stack tight">
        <div className="row wrap">
          <h1 className="grow">Memory</h1>
          <select aria-label="Whose memory" value={chosen} onChange={({ target }) => setAddress({ of: target.value })}>
            <Options options={{ ...names, [GLOBAL]: 'Global' }} />
          </select>
        </div>
        <nav className="tabs" aria-label="Views of memory">
          {Object.entries(TABS).map(([name, label]) => (
            <Link key={name} to={memoryRoute(name, chosen)} aria-current={name === tab ? 'page' : undefined}>
              {label}
            </Link>
          ))}
        </nav>
      </header>
      <div key={`${tab}.${chosen}`} className="page scroll">
        <Tab tab={tab} id={id} project={chosen === GLOBAL ? null : chosen} />
      </div>
    </>
  );
}

function Tab({ tab, id, project }: Whose & { tab: string; id: string | undefined }) {
  if (tab === 'memories') return <Memories project={project} id={id} />;
  if (tab === 'patterns') return <Patterns project={project} id={id} />;
  if (tab === 'settings') return <Curator />;
  if (tab !== 'notes' && tab !== 'record') return <Search project={project} />;
  if (!project) return <Empty title="Only a project has this">Choose one above, or launch a Flight in one.</Empty>;
  return tab === 'notes' ? <Notes project={project} id={id} /> : <TrackRecord project={project} />;
}
