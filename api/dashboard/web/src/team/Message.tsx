// One message of the chat.

import { Reply } from 'lucide-react';
import { Link } from 'react-router';
import { graphql, type ResultOf } from '../api/graphql';
import { useMay } from '../api/viewer';
import { FilesOf } from '../conversation/Preview';
import { routeOf } from '../shell/Go';
import { Badge, Dot } from '../ui/Badge';
import { shortHash, visible, words } from '../ui/format';
import { Prose } from '../ui/Prose';
import { Ago } from '../ui/Time';
import { FileFields, Files } from './files';

export const MessageFields = graphql(
  `fragment MessageFields on ChatMessage {
    id shortId author authorKind text needsPerson createdAt quote { author text } attachments { ...FileFields }
    delivery { shortId commit } calls { shortId kind state role { name } } answers { shortId state role { id } }
  }`,
  [FileFields],
);

export type ChatMessage = ResultOf<typeof MessageFields>;

export function Quoted({ message }: { message: Pick<ChatMessage, 'author' | 'text'> }) {
  return <small className="clip quoted">{visible(`${message.author}: ${message.text.slice(0, 300)}`)}</small>;
}

export function Message({ message, quote }: { message: ChatMessage; quote?: (message: ChatMessage) => void }) {
  const { shortId, authorKind, delivery, answers } = message;
  const label = `Quote ${shortId}`;
  const said = <Prose>{message.text}</Prose>;
  return (
    <article className="message stack tight" data-by={authorKind} aria-label={shortId}>
      <div className="row">
        <b className="clip">{visible(message.author)}</b>
        {authorKind === 'PLATFORM' && <Badge>Platform</Badge>}
        {message.needsPerson && <Badge tone="warn">Needs you</Badge>}
        {answers?.state === 'FAILED' && <Badge tone="bad">Failed</Badge>}
        <small className="grow">
          <Ago at={message.createdAt} />
        </small>
        {answers && (
          <Link className="id" to={routeOf(answers.shortId)} title="What it did">
            {answers.shortId}
          </Link>
        )}
        {useMay() && quote && (
          <button type="button" className="plain icon" aria-label={label} title={label} onClick={() => quote(message)}>
            <Reply />
          </button>
        )}
      </div>
      {quote && message.quote && <Quoted message={message.quote} />}
      {answers ? (
        // A role's conversation has the role's id.
        <FilesOf id={answers.role.id}>{said}</FilesOf>
      ) : (
        said
      )}
      <div className="row wrap enclosures">
        {message.calls.map((call) => (
          <Link key={call.shortId} className="row" to={routeOf(call.shortId)}>
            <Dot state={call.state} /> {call.kind === 'POST' ? 'To' : `${words(call.kind)} to`} {call.role.name}
          </Link>
        ))}
        {delivery && (
          <Link to={routeOf(delivery.shortId)}>
            Delivery {delivery.shortId} of <code>{shortHash(delivery.commit)}</code>
          </Link>
        )}
        <Files files={message.attachments} />
      </div>
    </article>
  );
}
