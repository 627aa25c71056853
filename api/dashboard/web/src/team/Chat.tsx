// The project's chat, beside who is at work.

import { X } from 'lucide-react';
import { useRef, useState } from 'react';
import { Link } from 'react-router';
import { ofKind } from '../api/changes';
import { mutate } from '../api/client';
import { graphql, Paging } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import { routeOf } from '../shell/Go';
import { State } from '../ui/Badge';
import { Composer } from '../ui/Composer';
import { Options } from '../ui/fields';
import { type Form, ifAny } from '../ui/form';
import { visible } from '../ui/format';
import { Empty, Loaded, More } from '../ui/states';
import { warnOf } from '../ui/toast';
import { Requests } from './CallPage';
import { attachmentsOf } from './files';
import { type ChatMessage, Message, MessageFields, Quoted } from './Message';
import { Proposal } from './Roles';
import { type InTeam, type Role, roleChoices } from './team';

const Messages = graphql(
  `query Chat($project: String, $search: String, $after: String) {
    team(project: $project) {
      chat(search: $search, first: 60, after: $after) { nodes { ...MessageFields } pageInfo { ...Paging } }
    }
  }`,
  [MessageFields, Paging],
);

const One = graphql(`query ChatMessage($id: ID!) { chatMessage(id: $id) { ...MessageFields } }`, [MessageFields]);

const Post = graphql(`mutation Post($input: PostToChatInput!) { postToChat(input: $input) { warnings } }`);

/** With an `id`, the next post quotes that message. */
export function Chat({ project, team, id }: InTeam & { id: string | undefined }) {
  const [search, setSearch] = useState('');
  const linked = useRead(One, { id: id ?? '' }, { enabled: !!id }).data?.chatMessage;
  const [chosen, setQuote] = useState<ChatMessage | null>();
  const when = ofKind('message', 'call');
  const pages = usePages(Messages, { project, search }, (data) => data.team.chat, { when, steady: true });
  const nothing = search ? (
    <Empty title="No message has these words">Try fewer.</Empty>
  ) : (
    <Empty title="No messages">Mention a role as @name. A post that names none goes to the manager.</Empty>
  );
  return (
    <div className="split">
      <div className="detail">
        <div className="chat scroll" role="log" aria-live="off" aria-label="Chat" tabIndex={0}>
          <Loaded read={pages} what="the chat">
            {(messages) => (
              <div>
                <More pages={pages} />
                {!messages.length && nothing}
                {messages.toReversed().map((message) => (
                  <Message key={message.id} message={message} quote={setQuote} />
                ))}
              </div>
            )}
          </Loaded>
        </div>
        <footer className="stack tight">
          <Proposal project={project} team={team} />
          {team.roles.map(
            ({ id, name, currentCall }) => currentCall && <Requests key={id} of={name} call={currentCall.id} />,
          )}
          <Writing project={project} team={team} quote={chosen === undefined ? linked : chosen} setQuote={setQuote} />
        </footer>
      </div>
      <aside className="roster scroll stack" aria-label="Who is at work">
        <input
          type="search"
          aria-label="Search the chat"
          placeholder="Search the chat"
          onChange={({ target }) => setSearch(target.value)}
        />
        {team.roles.map((role) => (
          <AtWork key={role.id} role={role} />
        ))}
      </aside>
    </div>
  );
}

function AtWork({ role: { name, availability, currentCall: call, queue } }: { role: Role }) {
  return (
    <div className="roomy">
      <div className="row">
        <b className="clip grow">@{name}</b>
        {queue.length > 0 && <small>{queue.length} queued</small>}
        <State value={availability.state} />
      </div>
      {call && (
        <Link className="row" to={routeOf(call.shortId)}>
          <small className="clip">{visible(call.message.text.slice(0, 200))}</small>
        </Link>
      )}
    </div>
  );
}

interface WritingProps extends InTeam {
  quote: ChatMessage | null | undefined;
  setQuote: (none: null) => void;
}

function Writing({ project, team, quote, setQuote }: WritingProps) {
  const files = useRef<HTMLInputElement>(null);
  const post = async (text: string, form: Form) => {
    const attachments = await attachmentsOf([...(files.current?.files ?? [])]);
    const input = { project, text, to: ifAny(form.all('to')), quoteId: quote?.id, attachments };
    warnOf((await mutate(Post, input)).postToChat);
    if (files.current) files.current.value = '';
    setQuote(null);
  };
  return (
    <>
      {quote && (
        <div className="row">
          <Quoted message={quote} />
          <button type="button" className="plain icon" aria-label="Quote nothing" onClick={() => setQuote(null)}>
            <X />
          </button>
        </div>
      )}
      <Composer draft={`chat.${project}`} label="Write to the team" send="Post" run={post}>
        <div className="row wrap whole">
          <select name="to" aria-label="To">
            <Options options={roleChoices(team)} none="To whoever it mentions" />
          </select>
          <input ref={files} type="file" multiple aria-label="Attachments" />
        </div>
      </Composer>
    </>
  );
}
