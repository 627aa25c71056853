// Conversations that belong to no attempt.

import { Plus } from 'lucide-react';
import { NavLink, useNavigate, useParams } from 'react-router';
import { Virtuoso } from 'react-virtuoso';
import { isNews, ofKind } from '../api/changes';
import { mutate } from '../api/client';
import { graphql, Paging } from '../api/graphql';
import { usePages } from '../api/hooks';
import { AgentField, ConductFields, conductOf, HostField, keepProject, ProjectField } from '../flight/choices';
import { Action } from '../ui/Action';
import { Dot } from '../ui/Badge';
import { Area, Check, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { dollars, visible } from '../ui/format';
import { Empty, Loaded } from '../ui/states';
import { Ago } from '../ui/Time';
import { warnOf } from '../ui/toast';
import { ConversationPage } from './ConversationPage';
import { SessionField } from './Sessions';

const Conversations = graphql(
  `query Conversations($after: String) {
    conversations(after: $after) { nodes { id shortId title status agent costUsd updatedAt } pageInfo { ...Paging } }
  }`,
  [Paging],
);

const Start = graphql(`
  mutation Start($input: StartConversationInput!) { startConversation(input: $input) { conversation { shortId } warnings } }
`);

export function ConversationsPage() {
  const { id } = useParams();
  const pages = usePages(Conversations, {}, (data) => data.conversations, {
    when: (change) => isNews(change) && ofKind('conversation', 'worktree')(change),
  });
  return (
    <div className={id ? 'split chosen' : 'split'}>
      <nav className="sidebar" aria-label="Conversations">
        <header className="row">
          <h2 className="grow">Conversations</h2>
          <NewConversation icon />
        </header>
        <Loaded read={pages} what="conversations">
          {(conversations) => (
            <Virtuoso
              data={conversations}
              endReached={pages.more}
              itemContent={(_, it) => (
                <NavLink className="entry" to={`/conversations/${it.shortId}`}>
                  <span className="row">
                    <Dot state={it.status} />
                    <span className="clip">{visible(it.title ?? it.shortId)}</span>
                  </span>
                  <small className="row">
                    <span className="id">{it.shortId}</span>
                    <span className="clip grow">{visible(it.agent)}</span>
                    {it.costUsd && dollars(it.costUsd)}
                    <Ago at={it.updatedAt} />
                  </small>
                </NavLink>
              )}
            />
          )}
        </Loaded>
      </nav>
      <div className="detail">
        {id ? (
          <ConversationPage key={id} id={id} />
        ) : (
          <Empty title="Talk with one agent" action={<NewConversation />}>
            Ask about a project, or have it work in a worktree that you can land or discard.
          </Empty>
        )}
      </div>
    </div>
  );
}

function NewConversation({ icon }: { icon?: boolean }) {
  const navigate = useNavigate();
  const start = async (form: Form) => {
    const place = {
      projectPath: form.text('projectPath'),
      worktree: form.flag('worktree'),
      host: form.optional('host'),
      baseBranch: form.optional('baseBranch'),
      sessionId: form.optional('sessionId'),
    };
    const input = { text: form.text('text'), agent: form.text('agent'), ...place, ...conductOf(form) };
    const { startConversation: started } = await mutate(Start, input);
    warnOf(started);
    keepProject(form);
    await navigate(`/conversations/${started.conversation.shortId}`);
  };
  return (
    <Action label="New conversation" confirm="Start" tone="primary" icon={icon && <Plus />} run={start}>
      <Area name="text" label="Message" required rows={4} />
      <ProjectField />
      <SessionField />
      <AgentField />
      <div className="columns">
        <HostField places />
        <Field name="baseBranch" label="Base branch" placeholder="The one that is checked out" />
      </div>
      <ConductFields />
      <Check
        name="worktree"
        label="In a worktree"
        defaultChecked
        hint="Otherwise it edits your own folder, with no snapshots."
      />
    </Action>
  );
}
