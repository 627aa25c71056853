// The team's calls, newest first.

import { X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, Paging } from '../api/graphql';
import { usePages } from '../api/hooks';
import { routeOf } from '../shell/Go';
import { Action } from '../ui/Action';
import { Badge, State } from '../ui/Badge';
import { Check, Options } from '../ui/fields';
import { visible } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Empty, Loaded, More } from '../ui/states';
import { Ago } from '../ui/Time';
import { CallLine, type CallSummary, type InTeam, roleChoices } from './team';

const Listed = graphql(
  `query Calls($project: String, $role: String, $open: Boolean, $after: String) {
    team(project: $project) {
      calls(role: $role, open: $open, first: 50, after: $after) { nodes { ...CallLine } pageInfo { ...Paging } }
    }
  }`,
  [CallLine, Paging],
);

export function Calls({ project, team }: InTeam) {
  const [[role, setRole], [open, setOpen]] = [useState(''), useState(false)];
  const variables = { project, role: role || null, open };
  const pages = usePages(Listed, variables, (data) => data.team.calls, { when: ofKind('call'), steady: true });
  const filters = (
    <>
      <Check label="Only the open" checked={open} onChange={({ target }) => setOpen(target.checked)} />
      <select aria-label="To whom" value={role} onChange={({ target }) => setRole(target.value)}>
        <Options options={roleChoices(team)} none="To any role" />
      </select>
    </>
  );
  return (
    <Panel title="Calls" actions={filters}>
      <Loaded read={pages} what="the calls">
        {(calls) =>
          calls.length ? <CallList calls={calls} /> : <Empty title="No calls">Mention a role in the chat.</Empty>
        }
      </Loaded>
      <More pages={pages} />
    </Panel>
  );
}

export function CallList({ calls }: { calls: CallSummary[] }) {
  return (
    <ul className="list">
      {calls.map((call) => (
        <CallRow key={call.id} call={call} />
      ))}
    </ul>
  );
}

export function isOpen({ state }: CallSummary): boolean {
  return state === 'QUEUED' || state === 'RUNNING' || state === 'WAITING';
}

export function Cancel({ call }: { call: CallSummary }) {
  if (!isOpen(call)) return null;
  const cancel = () => act('cancelCall', { callId: call.id });
  return (
    <Action label={`Cancel ${call.shortId}`} confirm="Cancel the call" tone="danger" icon={<X />} run={cancel}>
      <p>Its turn ends, as do those of the calls that it waits for. The work so far is kept.</p>
    </Action>
  );
}

export function CallRow({ call, children }: { call: CallSummary; children?: ReactNode }) {
  return (
    <li className="row attention-line">
      <State value={call.state} />
      {call.overdue && isOpen(call) && <Badge tone="warn">Overdue</Badge>}
      <Link className="row grow" to={routeOf(call.shortId)}>
        <span className="id">{call.shortId}</span>
        <span className="clip">
          <b>{visible(`${call.asker} → ${call.role.name}`)}</b> · {visible(call.message.text.slice(0, 300))}
        </span>
      </Link>
      <span className="faint roomy">
        <Ago at={call.createdAt} />
      </span>
      {children}
      <Cancel call={call} />
    </li>
  );
}
