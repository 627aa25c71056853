import { Link, NavLink, useParams } from 'react-router';
import { isNews, ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Land, LandingFields, LandingState, Restore } from '../attempt/landing';
import { Changes } from '../review/Changes';
import { teamRoute } from '../team/team';
import { Action, Menu } from '../ui/Action';
import { State } from '../ui/Badge';
import { compact, dollars, visible } from '../ui/format';
import { Empty, Loaded, Trouble } from '../ui/states';
import { OpenTerminal } from '../workspace/terminals';
import { ConversationActions } from './ConversationActions';
import { Request, RequestFields } from './Request';
import { Resume, Talk } from './Talk';
import { Transcript } from './Transcript';

const One = graphql(
  `query Conversation($id: ID!) {
    conversation(id: $id) {
      id shortId title status agent model permissions folder baseBranch flightId costUsd inputTokens outputTokens
      role { name projectId }
      snapshot { tree files } contextWindow { usedTokens sizeTokens } landing { ...LandingFields }
      failure { ...ProblemFields } warning { ...ProblemFields } permissionRequests { ...RequestFields }
    }
  }`,
  [ProblemFields, RequestFields, LandingFields],
);

type Conversation = NonNullable<ResultOf<typeof One>['conversation']>;

export function ConversationPage({ id }: { id: string }) {
  const read = useRead(
    One,
    { id },
    {
      when: (change, data) =>
        isNews(change) && (change.streamId === data.conversation?.id || ofKind('worktree')(change)),
    },
  );
  return (
    <Loaded read={read} what="the conversation">
      {({ conversation }) =>
        conversation ? (
          <Found conversation={conversation} />
        ) : (
          <Empty title={`There is no conversation ${id}`}>Choose one from the list.</Empty>
        )
      }
    </Loaded>
  );
}

function Found({ conversation }: { conversation: Conversation }) {
  const { id, shortId, status, snapshot, role, contextWindow: window } = conversation;
  const showsChanges = useParams().tab === 'changes' && snapshot;
  return (
    <>
      <header className="heading stack tight">
        <div className="row wrap">
          <Link className="back" to="/conversations">
            Conversations
          </Link>
          <span className="id">{shortId}</span>
          <State value={status} />
          <h1 className="clip grow">{visible(conversation.title ?? shortId)}</h1>
          {!role && <Actions conversation={conversation} />}
        </div>
        <p className="row wrap faint">
          <span>{visible(conversation.agent)}</span>
          <span>Cost {dollars(conversation.costUsd)}</span>
          <span>{compact(conversation.inputTokens, conversation.outputTokens)} tokens</span>
          {window?.sizeTokens && (
            <span>
              Context {compact(window.usedTokens)} of {compact(window.sizeTokens)}
            </span>
          )}
          {conversation.flightId && <Link to={`/flights/${conversation.flightId}`}>Its Flight</Link>}
          <code className="clip">{visible(conversation.folder ?? '')}</code>
        </p>
        <Trouble problem={conversation.failure} />
        <Trouble problem={conversation.warning} tone="warn" />
        <LandingState
          subject={conversation.shortId}
          landing={conversation.landing}
          base={conversation.baseBranch ?? ''}
        />
        <nav className="tabs" aria-label="Views of this conversation">
          <Link to={`/conversations/${shortId}`} aria-current={showsChanges ? undefined : 'page'}>
            Transcript
          </Link>
          {snapshot && <NavLink to={`/conversations/${shortId}/changes`}>Changes ({snapshot.files})</NavLink>}
        </nav>
      </header>
      {showsChanges ? (
        <div className="page scroll">
          <Changes id={id} tree={snapshot.tree} />
        </div>
      ) : (
        <>
          <Transcript id={id} isRunning={status === 'RUNNING'} />
          <footer className="stack tight">
            {conversation.permissionRequests.map((request) => (
              <Request key={request.id} request={request} />
            ))}
            {role ? (
              <Link to={teamRoute('chat', role.projectId)}>Write to @{role.name} in its team's chat</Link>
            ) : (
              <Talk id={id} isRunning={status === 'RUNNING'} />
            )}
          </footer>
        </>
      )}
    </>
  );
}

function Actions({ conversation }: { conversation: Conversation }) {
  const { id: conversationId, shortId, status, baseBranch, snapshot, landing } = conversation;
  return (
    <>
      {(status === 'FAILED' || status === 'INTERRUPTED') && (
        <Resume subject={shortId} run={(text) => act('resumeConversation', { conversationId, text })} />
      )}
      {baseBranch && snapshot && landing?.state !== 'LANDED' && (
        <Land
          subject={shortId}
          base={baseBranch}
          landing={landing}
          run={(terms) => act('landConversation', { conversationId, ...terms })}
        />
      )}
      <Menu label="More actions">
        <ConversationActions conversation={conversation} />
        {conversation.folder && <OpenTerminal beside={conversationId} />}
        {snapshot && <Restore subject={shortId} run={(path) => act('restoreConversation', { conversationId, path })} />}
        <Action
          label="Discard"
          tone="danger"
          title={`Discard ${shortId}?`}
          run={() => act('discardConversation', { conversationId })}
        >
          <p>
            Its agent is stopped.{' '}
            {baseBranch
              ? 'Its worktree is saved in a snapshot, and then removed.'
              : 'What it changed in your folder stays.'}{' '}
            Another message takes it up again.
          </p>
        </Action>
      </Menu>
    </>
  );
}
