// One call in detail: what was asked, what its role did, whom that called, and the answer.

import { useState } from 'react';
import { Link } from 'react-router';
import { type Change, isNews, ofKind } from '../api/changes';
import { graphql, ProblemFields } from '../api/graphql';
import { useFeed, useRead } from '../api/hooks';
import { type Entry, Later } from '../conversation/entries';
import { Line } from '../conversation/Line';
import { FilesOf } from '../conversation/Preview';
import { Request, RequestFields } from '../conversation/Request';
import { rowsOf } from '../conversation/rows';
import { routeOf } from '../shell/Go';
import { State } from '../ui/Badge';
import { dateAndTime, visible, words } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Loaded, Trouble } from '../ui/states';
import { CallList, Cancel, isOpen } from './Calls';
import { Message, MessageFields } from './Message';
import { CallLine } from './team';

const One = graphql(
  `query Call($id: ID!) {
    call(id: $id) {
      ...CallLine parentId turns transcriptAfter startedAt problem { ...ProblemFields } task { ticket title }
      role { agent conversation { id shortId } } message { ...MessageFields } answer { ...MessageFields }
      calls { ...CallLine }
    }
  }`,
  [CallLine, MessageFields, ProblemFields],
);

const Open = graphql(`query Requests($id: ID!) { call(id: $id) { permissionRequests { ...RequestFields } } }`, [
  RequestFields,
]);

/** What a call, or one that it waits for, needs a person to answer. */
export function Requests({ call: id, of }: { call: string; of?: string }) {
  const when = (change: Change) => isNews(change) && !change.flightId && ofKind('conversation', 'call')(change);
  return useRead(Open, { id }, { when }).data?.call?.permissionRequests.map((request) => (
    <div key={request.id}>
      {of && <small>For the work of {of}</small>}
      <Request request={request} />
    </div>
  ));
}

export function CallPage({ id }: { id: string }) {
  return (
    <Loaded read={useRead(One, { id }, { when: ofKind('call') })} what="the call">
      {({ call }) => {
        if (!call) return null;
        const { role, task, transcriptAfter: after } = call;
        const figures = {
          Agent: <code className="clip">{visible(role.agent)}</code>,
          Started: call.startedAt && dateAndTime(call.startedAt),
          Task: task && <Link to={routeOf(task.ticket)}>{visible(`${task.ticket} ${task.title}`)}</Link>,
          'Made for': call.parentId && <Link to={routeOf(call.parentId)}>A call to {visible(call.asker)}</Link>,
          Conversation: role.conversation && (
            <Link to={routeOf(role.conversation.id)}>{role.conversation.shortId}</Link>
          ),
        };
        const title = `${call.shortId}: ${words(call.kind)} to ${role.name}`;
        return (
          <>
            <Panel title={title} state={<State value={call.state} />} actions={<Cancel call={call} />}>
              <Figures className="facts" figures={figures} />
              <Message message={call.message} />
              {call.problem ? <Trouble problem={call.problem} /> : call.answer && <Message message={call.answer} />}
              {isOpen(call) && <Requests call={call.id} />}
            </Panel>
            {call.calls.length > 0 && (
              <Panel title="The calls that it made">
                <CallList calls={call.calls} />
              </Panel>
            )}
            {role.conversation && after && (
              <Panel title="What it did">
                <Turns id={role.conversation.id} after={after} turns={call.turns} isOver={!isOpen(call)} />
              </Panel>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

const MOST_ROWS = 300;

interface TurnsProps {
  id: string;
  after: string;
  turns: number[];
  isOver: boolean;
}

/** Other calls have turns between these. Nobody can steer a role, so each message to it begins a turn. */
function Turns({ id, after, turns, isOver }: TurnsProps) {
  const [isWhole, setWhole] = useState(false);
  const from = { after: isWhole ? undefined : after };
  const feed = useFeed(
    Later,
    (after) => ({ id, after }),
    (data) => data.transcript,
    from,
  );
  const own: Entry[] = [];
  let turn = (turns[0] ?? 1) - 1;
  for (const entry of feed.items) {
    if (entry.kind === 'USER_MESSAGE') turn += 1;
    if (turns.includes(turn)) own.push(entry);
  }
  if (isOver && !isWhole && turn > (turns.at(-1) ?? 0)) setWhole(true);
  const rows = rowsOf(own);
  return (
    <FilesOf id={id}>
      <div role="log" aria-live="off" aria-label="Its turns">
        <Trouble problem={feed.error} />
        {rows.length > MOST_ROWS && <p className="faint">This is the end of it. Its conversation has all.</p>}
        {rows.slice(-MOST_ROWS).map((row) => (
          <Line key={row.key} row={row} />
        ))}
      </div>
    </FilesOf>
  );
}
