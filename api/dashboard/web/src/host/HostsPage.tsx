// The machines that agents run on.

import { NavLink, useParams } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Action, Opens } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Check } from '../ui/fields';
import { dateAndTime, visible } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Loaded, Trouble } from '../ui/states';
import { AddSshHost, EnrolWorker, InstallWorker, Pin } from './adding';
import { Files } from './Files';
import { Syncs } from './Syncs';

const All = graphql(
  `query Hosts {
    hosts {
      id name kind leads platform roots address pinnedKey runningTurns waitingTurns maxRunningTurns unguardedBecause
      problem { ...ProblemFields } agents { name quota { usedPercent resetsAt } }
    }
  }`,
  [ProblemFields],
);

type Host = ResultOf<typeof All>['hosts'][number];

const KINDS = { SERVER: 'Server', SSH: 'SSH', WORKER: 'Worker' };

export function HostsPage() {
  const showsSyncs = useParams().tab === 'syncs';
  return (
    <>
      <header className="heading stack tight">
        <div className="row wrap">
          <h1 className="grow">Hosts</h1>
          <AddSshHost />
          <EnrolWorker />
        </div>
        <nav className="tabs" aria-label="Views of the hosts">
          <NavLink to="/hosts" end>
            Machines
          </NavLink>
          <NavLink to="/hosts/syncs">Syncs</NavLink>
        </nav>
      </header>
      <div className="page scroll">{showsSyncs ? <Syncs /> : <Machines />}</div>
    </>
  );
}

function Machines() {
  // A link that is cut is no event.
  const read = useRead(All, {}, { when: ofKind('host'), everyMs: 3000 });
  return (
    <Loaded read={read} what="the hosts">
      {({ hosts }) => hosts.map((host) => <One key={host.id} host={host} />)}
    </Loaded>
  );
}

function agentOf({ name, quota }: Host['agents'][number]): string {
  const until = quota?.resetsAt ? ` until ${dateAndTime(quota.resetsAt)}` : '';
  return quota?.usedPercent == null ? name : `${name} (${quota.usedPercent}% used${until})`;
}

function One({ host }: { host: Host }) {
  const { id, name, kind, problem, roots } = host;
  const state = (
    <>
      <Badge>{KINDS[kind]}</Badge>
      <Badge tone={problem ? 'warn' : 'good'}>{problem ? 'Away' : host.leads ? 'Leading' : 'Ready'}</Badge>
    </>
  );
  const actions = (
    <>
      {!problem && <Opens label="Files" dialog={<Files host={name} start={roots[0] ?? '/'} />} />}
      {kind === 'SSH' && (problem ? <Pin name={name} /> : <InstallWorker host={name} />)}
      {!host.leads && (
        <Action
          label="Remove"
          title={`Remove ${name}?`}
          tone="danger"
          needs="ADMIN"
          run={(form) => act('removeHost', { name: id, force: form.flag('force') })}
        >
          <p>Nothing more runs there, and a worker's token is revoked. Its files stay.</p>
          <Check name="force" label="Also if it is still in use" hint="What runs there is ended." />
        </Action>
      )}
    </>
  );
  return (
    <Panel title={visible(name)} state={state} actions={actions}>
      <Trouble problem={problem} tone="warn" />
      <Figures
        className="facts"
        figures={{
          Turns: `${host.runningTurns} of ${host.maxRunningTurns ?? 0} running, ${host.waitingTurns} waiting`,
          Agents: !problem && (host.agents.map(agentOf).join(', ') || 'None is installed'),
          Guard: !problem && (host.unguardedBecause ? `None, since ${visible(host.unguardedBecause)}` : 'On'),
          Platform: host.platform && visible(host.platform),
          Address: host.address && <code>{visible(host.address)}</code>,
          Key: host.pinnedKey && <code className="clip">{host.pinnedKey}</code>,
          Roots: roots.length > 0 && <code>{visible(roots.join(', '))}</code>,
        }}
      />
    </Panel>
  );
}
