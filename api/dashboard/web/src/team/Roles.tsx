// The roles, each with its queue, and the manager's proposal of further ones.

import { ArrowUpToLine } from 'lucide-react';
import { Link } from 'react-router';
import { act } from '../api/client';
import { routeOf } from '../shell/Go';
import { Action, Menu } from '../ui/Action';
import { Badge, State } from '../ui/Badge';
import { dateAndTime, dollars, visible, words } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Empty, Trouble } from '../ui/states';
import { CallRow } from './Calls';
import { EditRole } from './RoleForm';
import type { InTeam, Role } from './team';

export function Roles({ project, team }: InTeam) {
  return (
    <>
      <Proposal project={project} team={team} />
      {!team.roles.length && <Empty title="No roles">Add a manager, who can propose the others.</Empty>}
      {team.roles.map((role) => (
        <One key={role.id} project={project} team={team} role={role} />
      ))}
    </>
  );
}

export function Proposal({ project, team: { proposal } }: InTeam) {
  if (!proposal) return null;
  const settle = (confirm: boolean) => act('settleProposal', { project, messageId: proposal.messageId, confirm });
  return (
    <div className="request stack tight" role="group" aria-label="Proposed roles">
      <b>The manager proposes these roles. Each runs its agent at your cost.</b>
      {proposal.roles.map(({ name, agent, template, responsibility }) => (
        <p key={name}>
          @{name} {template && <Badge>{words(template)}</Badge>} <code>{visible(agent)}</code>{' '}
          {visible(responsibility ?? '')}
        </p>
      ))}
      <div className="row">
        <Action label="Add them" tone="primary" run={() => settle(true)} />
        <Action label="Decline" run={() => settle(false)} />
      </div>
    </div>
  );
}

function One({ project, team, role }: InTeam & { role: Role }) {
  const { name, enabled, availability, quota, currentCall, conversation } = role;
  const target = { project, name };
  const actions = (
    <>
      {currentCall && <Action label="Interrupt" run={() => act('interruptRole', target)} />}
      <EditRole project={project} team={team} role={role} />
      <Menu label={`More actions for ${name}`}>
        <Action
          label={enabled ? 'Disable' : 'Enable'}
          run={() => act('enableRole', { ...target, enabled: !enabled })}
        />
        <Action label="Reset" title={`Reset ${name}?`} run={() => act('resetRole', target)}>
          <p>Its next call starts from the tip of its base. Its work so far stays in a delivery.</p>
        </Action>
        <Action
          label="Remove"
          tone="danger"
          title={`Remove ${name}?`}
          run={() => act('removeRole', { ...target, cancel: true })}
        >
          <p>Its open calls are cancelled, and its worktree is removed. Its work stays in a delivery.</p>
        </Action>
      </Menu>
    </>
  );
  const state = (
    <>
      <State value={availability.state} />
      {(role.template || role.kind !== 'MEMBER') && <Badge>{words(role.template ?? role.kind)}</Badge>}
      <span className="faint">{visible(role.responsibility)}</span>
    </>
  );
  const until = quota?.resetsAt ? `, until ${dateAndTime(quota.resetsAt)}` : '';
  return (
    <Panel title={`@${name}`} state={state} actions={actions}>
      {enabled && <Trouble problem={availability.problem} tone="warn" />}
      <Figures
        className="facts"
        figures={{
          Agent: <code className="clip">{visible(role.agent)}</code>,
          Effort: role.effort && words(role.effort),
          Quota: quota?.usedPercent != null && `${quota.usedPercent}% used${until}`,
          'Works in': `${role.shared ? 'The checkout' : 'A worktree'} of ${role.repository ?? 'this project'}`,
          Conversation: conversation && (
            <>
              <Link to={routeOf(conversation.shortId)}>{conversation.shortId}</Link> Cost {dollars(role.costUsd)}
            </>
          ),
        }}
      />
      {(currentCall || role.queue.length > 0) && (
        <ol className="list" aria-label={`The queue of ${name}`}>
          {currentCall && <CallRow call={currentCall} />}
          {role.queue.map((call, place) => (
            <CallRow key={call.id} call={call}>
              {place > 0 && (
                <Action
                  label={`Move ${call.shortId} to the front`}
                  icon={<ArrowUpToLine />}
                  run={() => act('reorderQueue', { ...target, first: [call.id] })}
                />
              )}
            </CallRow>
          ))}
        </ol>
      )}
    </Panel>
  );
}
