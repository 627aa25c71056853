import { GitPullRequest } from 'lucide-react';
import { act } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { ForgeField } from '../flight/choices';
import { Action } from '../ui/Action';
import { State } from '../ui/Badge';
import { Field } from '../ui/fields';
import { counted, visible } from '../ui/format';
import { Outward } from '../ui/Panel';
import { Prose } from '../ui/Prose';
import { Trouble } from '../ui/states';

export const PullFields = graphql(
  `fragment PullFields on PullRequest {
    subject number url state draft review ci problem { ...ProblemFields } comments { id author path line body }
  }`,
  [ProblemFields],
);

export function PullRequest({ pull }: { pull: ResultOf<typeof PullFields> | null }) {
  if (!pull) return null;
  const comments = { subjectId: pull.subject, ids: pull.comments.map(({ id }) => id) };
  return (
    <>
      <div className="row wrap">
        <GitPullRequest />
        <Outward href={pull.url}>
          {pull.draft ? 'Draft pull request' : 'Pull request'}
          {pull.number && ` #${pull.number}`}
        </Outward>
        <State value={pull.state} />
        {pull.review !== 'NONE' && <State value={pull.review} />}
        {pull.ci && <State of="CI" value={pull.ci} />}
        {pull.comments.length > 0 && (
          <>
            <Action
              label={`Read ${counted(pull.comments.length, 'comment')}`}
              title="Comments on the pull request"
              confirm="Send to the agent"
              run={() => act('sendPullRequestComments', comments)}
            >
              {pull.comments.map(({ id, author, path, line, body }) => (
                <div key={id} className="said">
                  <small>
                    {visible(author)}
                    {path && ` on ${visible(path)}:${line ?? ''}`}
                  </small>
                  <Prose>{body}</Prose>
                </div>
              ))}
              <p className="faint">The agent gets them as one turn, and what it changes is pushed.</p>
            </Action>
            <Action label="Dismiss them" tone="plain" run={() => act('dismissPullRequestComments', comments)} />
          </>
        )}
      </div>
      <Trouble problem={pull.problem} tone="warn" />
    </>
  );
}

export function OpenPullRequest({
  subject,
  base,
  secrets = [],
}: {
  subject: string;
  base: string;
  secrets?: string[];
}) {
  return (
    <Action
      label="Open a pull request"
      confirm="Push and open"
      run={(form) =>
        act('openPullRequest', {
          subjectId: subject,
          forge: form.optional('forge'),
          overrideReason: form.optional('overrideReason'),
        })
      }
    >
      <p>
        The result of {subject} is pushed, and opened as a draft against <code>{visible(base)}</code> with its evidence.
        Later results are pushed too.
      </p>
      <ForgeField />
      {secrets.length > 0 && (
        <Field
          name="overrideReason"
          label="Why push although it adds a secret?"
          required
          hint={visible(secrets.join(', '))}
        />
      )}
    </Action>
  );
}
