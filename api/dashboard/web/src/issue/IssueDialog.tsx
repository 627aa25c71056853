// One issue, over the board.

import { X } from 'lucide-react';
import { Link, useLocation, useNavigate } from 'react-router';
import { act } from '../api/client';
import { graphql, Paging, type ResultOf } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import { useMay } from '../api/viewer';
import { Launch } from '../flight/Launch';
import { Action, Opens } from '../ui/Action';
import { Badge, PriorityBadge, State } from '../ui/Badge';
import { Composer } from '../ui/Composer';
import { Dialog } from '../ui/Dialog';
import { Check, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible } from '../ui/format';
import { Disclosure } from '../ui/Output';
import { Figures, Outward } from '../ui/Panel';
import { Prose } from '../ui/Prose';
import { Empty, Loaded, More, Sentence } from '../ui/states';
import { Ago } from '../ui/Time';
import { toast } from '../ui/toast';
import { changesCards } from './Column';
import { IssueFields, plainFieldsOf } from './NewIssue';

const One = graphql(`
  query Issue($id: ID!) {
    issue(id: $id) {
      id ticket title description status priority labels epic owner deleted conversationId
      criteria { number text checked } steps { number text checked }
      blockedBy { ticket } blocks { ticket } flight { shortId title } source { repository number url }
    }
  }
`);

const Comments = graphql(
  `query Comments($id: ID!, $after: String) {
    issue(id: $id) { comments(after: $after) { nodes { position at author body } pageInfo { ...Paging } } }
  }`,
  [Paging],
);

const Changes = graphql(
  `query IssueChanges($id: ID!, $after: String) {
    issue(id: $id) { history(after: $after) { nodes { position at actor summary } pageInfo { ...Paging } } }
  }`,
  [Paging],
);

type Issue = NonNullable<ResultOf<typeof One>['issue']>;

export function IssueDialog({ id }: { id: string }) {
  const [navigate, { search }] = [useNavigate(), useLocation()];
  const read = useRead(One, { id }, { when: changesCards });
  const issue = read.data?.issue;
  const close = () => void navigate({ pathname: '/issues', search });
  return (
    <Dialog title={issue ? `${issue.ticket} ${visible(issue.title)}` : id} size="side" onClose={close}>
      <div className="body stack" tabIndex={0}>
        <Loaded read={read} what="the issue">
          {({ issue }) =>
            issue ? (
              <Details issue={issue} />
            ) : (
              <Empty title={`There is no issue ${id}`}>Check its ticket, or search the board.</Empty>
            )
          }
        </Loaded>
      </div>
    </Dialog>
  );
}

function Details({ issue }: { issue: Issue }) {
  const { id, flight, source } = issue;
  const comments = usePages(Comments, { id }, (data) => data.issue?.comments, {
    when: ({ streamId }) => streamId === id,
  });
  const link = (ticket: string) => (
    <Link key={ticket} className="id" to={`/issues/${ticket}`}>
      {ticket}
    </Link>
  );
  const unblock = (ticket: string) => (
    <Action
      label={`Stop waiting for ${ticket}`}
      icon={<X />}
      run={() => act('editIssue', { issueId: id, removeBlockers: [ticket] })}
    />
  );
  return (
    <>
      <div className="row wrap">
        <State value={issue.deleted ? 'DELETED' : issue.status} />
        <PriorityBadge value={issue.priority} />
        {issue.labels.map((label) => (
          <Badge key={label}>{visible(label)}</Badge>
        ))}
        <span className="grow" />
        {!issue.deleted && <Actions issue={issue} />}
      </div>
      <Figures
        className="facts"
        figures={{
          Owner: issue.owner && visible(issue.owner),
          Epic: issue.epic && visible(issue.epic),
          Flight: flight && (
            <>
              <Link to={`/flights/${flight.shortId}`}>
                {flight.shortId} {visible(flight.title)}
              </Link>
              <Action label="Unlink the Flight" icon={<X />} run={() => act('unlinkIssue', { issueId: id })} />
            </>
          ),
          Conversation: issue.conversationId && <Link to={`/conversations/${issue.conversationId}`}>Open it</Link>,
          'Imported from': source && (
            <Outward href={source.url}>
              {visible(source.repository)}#{source.number}
            </Outward>
          ),
          'Waits for':
            issue.blockedBy.length > 0 &&
            issue.blockedBy.map(({ ticket }) => (
              <span key={ticket} className="row">
                {link(ticket)}
                {unblock(ticket)}
              </span>
            )),
          'Holds up': issue.blocks.length > 0 && issue.blocks.map(({ ticket }) => link(ticket)),
        }}
      />
      <Prose>{issue.description}</Prose>
      <Items title="Criteria" issueId={id} items={issue.criteria} />
      <Items title="Steps" issueId={id} items={issue.steps} />
      <Loaded read={comments} what="its comments">
        {(comments) =>
          comments.map(({ position, at, author, body }) => (
            <div key={position} className="said">
              <small>
                {author} · <Ago at={at} />
              </small>
              <Prose>{body}</Prose>
            </div>
          ))
        }
      </Loaded>
      <More pages={comments} />
      <Composer
        draft={id}
        label="Write a comment"
        send="Comment"
        run={(body) => act('commentOnIssue', { issueId: id, body })}
      />
      <Disclosure summary="History">
        <History id={id} />
      </Disclosure>
    </>
  );
}

function Actions({ issue }: { issue: Issue }) {
  const issueId = issue.id;
  // Only what was changed is sent, so an edit does not undo one that somebody made meanwhile to another field.
  const save = (form: Form) => {
    const typed = { ...plainFieldsOf(form), epic: form.text('epic'), owner: form.text('owner') };
    const changed = Object.entries(typed).filter(
      ([name, value]) => value !== (issue[name as keyof typeof typed] ?? ''),
    );
    const labels = form.text('labels') === issue.labels.join(', ') ? issue.labels : form.commas('labels');
    return act('editIssue', {
      ...Object.fromEntries(changed),
      issueId,
      addLabels: labels.filter((label) => !issue.labels.includes(label)),
      removeLabels: issue.labels.filter((label) => !labels.includes(label)),
      addBlockers: form.commas('blockers'),
      addCriteria: form.lines('criteria'),
      addSteps: form.lines('steps'),
    });
  };
  return (
    <>
      <Opens label="Launch agents" tone="primary" dialog={<Launch issue={issue} />} />
      <Action label="Edit" title={`Edit ${issue.ticket}`} confirm="Save" size="wide" run={save}>
        <IssueFields issue={issue} />
      </Action>
      <Action
        label="Link"
        title={`Link ${issue.ticket} to a Flight`}
        run={(form) => act('linkIssue', { issueId, flightId: form.text('flight') })}
      >
        <Field name="flight" label="Flight" required placeholder="F-7K2Q" hint="It replaces any other." />
      </Action>
      <Action
        label="Delete"
        tone="danger"
        title={`Delete ${issue.ticket}?`}
        run={() => act('deleteIssue', { issueId })}
      >
        <p>It leaves the board, with its link and its dependencies. Its history remains.</p>
      </Action>
    </>
  );
}

function Items({ title, issueId, items }: { title: string; issueId: string; items: Issue['steps'] }) {
  const mayEdit = useMay();
  if (!items.length) return null;
  return (
    <fieldset disabled={!mayEdit}>
      <legend>{title}</legend>
      {items.map(({ number, text, checked }) => (
        <div key={number} className="row">
          <Check
            label={visible(text)}
            checked={checked}
            onChange={() => void act('editIssue', { issueId, [checked ? 'uncheck' : 'check']: [number] }).catch(toast)}
          />
          <span className="grow" />
          <Action
            label={`Remove “${text}”`}
            icon={<X />}
            run={() => act('editIssue', { issueId, removeItems: [number] })}
          />
        </div>
      ))}
    </fieldset>
  );
}

function History({ id }: { id: string }) {
  const pages = usePages(Changes, { id }, (data) => data.issue?.history, { when: ({ streamId }) => streamId === id });
  return (
    <>
      <Loaded read={pages} what="its history">
        {(changes) => (
          <ol className="log">
            {changes.map(({ position, at, actor, summary }) => (
              <li key={position}>
                <Ago at={at} />
                <span>
                  <Sentence>{summary}</Sentence> <small>{actor}</small>
                </span>
              </li>
            ))}
          </ol>
        )}
      </Loaded>
      <More pages={pages} />
    </>
  );
}
