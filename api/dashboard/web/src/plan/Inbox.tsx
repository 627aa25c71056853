// Messages between a person and a Flight's agents.

import { Archive, Check, Copy, Reply, RotateCw } from 'lucide-react';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, type Named, Paging, ProblemFields, type ResultOf } from '../api/graphql';
import { usePages } from '../api/hooks';
import type { Flight } from '../flight/flight';
import { Action } from '../ui/Action';
import { State } from '../ui/Badge';
import { Composer } from '../ui/Composer';
import { Area, Options } from '../ui/fields';
import { visible, words } from '../ui/format';
import { Outward, Panel } from '../ui/Panel';
import { Prose } from '../ui/Prose';
import { Loaded, Trouble } from '../ui/states';
import { Ago } from '../ui/Time';

const Messages = graphql(
  `query Messages($flightId: ID!, $after: String) {
    inbox(flightId: $flightId, first: 100, after: $after) {
      nodes { id shortId kind state sender recipient { kind id } body artifacts { label uri } createdAt problem { ...ProblemFields } }
      pageInfo { ...Paging }
    }
  }`,
  [ProblemFields, Paging],
);

type Message = ResultOf<typeof Messages>['inbox']['nodes'][number];

const KINDS: Message['kind'][] = ['INSTRUCTION', 'QUESTION', 'FINDING', 'HANDOFF', 'BLOCKER'];

function recipientsOf({ attempts, plan }: Flight): Map<string, Named<'RecipientInput'>> {
  const tasks = plan?.tasks ?? [];
  return new Map<string, Named<'RecipientInput'>>([
    ['Every live agent', { kind: 'FLIGHT' }],
    ...attempts.map(({ id, shortId }) => [shortId, { kind: 'ATTEMPT', id }] as const),
    ...tasks.map(({ key }) => [`Task ${key}`, { kind: 'TASK', id: key }] as const),
    ...tasks.map(({ role }) => [`Each ${role.toLowerCase()}`, { kind: 'ROLE', id: role.toLowerCase() }] as const),
  ]);
}

export function Inbox({ flight }: { flight: Flight }) {
  const flightId = flight.id;
  const pages = usePages(Messages, { flightId }, (data) => data.inbox, {
    when: (change) => change.flightId === flightId && ofKind('message')(change),
    whole: true,
  });
  const recipients = recipientsOf(flight);
  const nameOf = ({ kind, id }: Message['recipient']) =>
    flight.attempts.find((attempt) => attempt.id === id)?.shortId ?? id ?? words(kind);
  return (
    <Panel title="Inbox">
      <Loaded read={pages} what="the inbox">
        {(all) => {
          const messages = all.filter(({ state }) => state !== 'ARCHIVED');
          if (!messages.length)
            return (
              <p className="faint">No messages. Write to an agent, a task or a role, and agents can write to you.</p>
            );
          return (
            <ul className="list">
              {messages.map((message) => (
                <Note key={message.id} message={message} to={nameOf(message.recipient)} />
              ))}
            </ul>
          );
        }}
      </Loaded>
      <Composer
        draft={`inbox.${flightId}`}
        label="Write to this Flight's agents"
        send="Post"
        run={(body, form) =>
          act('postMessage', {
            flightId,
            body,
            kind: form.choice('kind', KINDS),
            to: [recipients.get(form.text('to')) ?? { kind: 'FLIGHT' }],
          })
        }
      >
        <div className="row whole">
          <select name="to" aria-label="To">
            <Options options={Object.fromEntries([...recipients.keys()].map((name) => [name, name]))} />
          </select>
          <select name="kind" aria-label="Kind">
            <Options options={KINDS} />
          </select>
        </div>
      </Composer>
    </Panel>
  );
}

function Note({ message, to }: { message: Message; to: string }) {
  const { id: messageId, shortId, state } = message;
  return (
    <li className="stack tight">
      <div className="row wrap">
        <State value={message.kind} />
        <small className="clip grow">
          {message.sender} → {visible(to)} · <Ago at={message.createdAt} />
        </small>
        <State value={state} />
        {state === 'FAILED' && (
          <Action
            label={`Deliver ${shortId} again`}
            icon={<RotateCw />}
            run={() => act('retryMessage', { messageId })}
          />
        )}
        {message.sender.startsWith('agent:') && (
          <Action
            label={`Reply to ${shortId}`}
            confirm="Reply"
            icon={<Reply />}
            run={(form) => act('postMessage', { replyToId: messageId, body: form.text('body') })}
          >
            <div className="said">
              <Prose>{message.body}</Prose>
            </div>
            <Area name="body" label="Reply" required />
          </Action>
        )}
        {state === 'DELIVERED' && (
          <Action
            label={`Acknowledge ${shortId}`}
            icon={<Check />}
            run={() => act('acknowledgeMessage', { messageId })}
          />
        )}
        <Action label={`Copy ${shortId}`} icon={<Copy />} run={() => navigator.clipboard.writeText(message.body)} />
        <Action label={`Archive ${shortId}`} icon={<Archive />} run={() => act('archiveMessage', { messageId })} />
      </div>
      <Prose>{message.body}</Prose>
      {message.artifacts.map(({ label, uri }, index) => (
        <small key={index}>
          <Outward href={uri}>{visible(`${label} ${uri ?? ''}`)}</Outward>
        </small>
      ))}
      <Trouble problem={message.problem} />
    </li>
  );
}
