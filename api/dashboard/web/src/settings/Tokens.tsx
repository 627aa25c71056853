import { ofKind } from '../api/changes';
import { act, mutate } from '../api/client';
import { graphql, Paging } from '../api/graphql';
import { usePages } from '../api/hooks';
import { SCOPES, useScope } from '../api/viewer';
import { Action } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Dialog, openDialog } from '../ui/Dialog';
import { Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { dateAndTime, words } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Empty, Loaded, More } from '../ui/states';
import { Ago, useNow } from '../ui/Time';

const All = graphql(
  `query Tokens($after: String) { tokens(after: $after) { nodes { id name scope revoked expiresAt createdAt } pageInfo { ...Paging } } }`,
  [Paging],
);

const Create = graphql(`mutation CreateToken($input: CreateTokenInput!) { createToken(input: $input) { secret } }`);

const SCOPE_NAMES = {
  READ: 'Read: sees everything, changes nothing',
  OPERATE: 'Operate: also runs agents, so any program',
  ADMIN: 'Admin: also settings and tokens',
};

async function create(form: Form): Promise<void> {
  const [name, end] = [form.text('name'), form.optional('expiresAt')];
  const { secret } = (
    await mutate(Create, {
      name,
      scope: form.choice('scope', SCOPES) ?? 'READ',
      expiresAt: end && new Date(end).toISOString(),
    })
  ).createToken;
  if (!secret)
    throw new Error(
      `the token was made, but the answer that held its secret was lost. Revoke ${name}, and make another`,
    );
  openDialog(
    <Dialog title={`The secret of ${name}`}>
      <div className="body">
        <Field
          label="Secret"
          className="code"
          readOnly
          value={secret}
          onFocus={({ target }) => target.select()}
          hint="Copy it now. It is stored nowhere, and cannot be shown again."
        />
      </div>
    </Dialog>,
  );
}

export function Tokens() {
  const [isAdmin, now] = [useScope('ADMIN'), useNow()];
  const pages = usePages(All, {}, (data) => data.tokens, { when: ofKind('token'), enabled: isAdmin });
  if (!isAdmin)
    return <Empty title="Only an admin sees the tokens">Sign in with a token that has the admin scope.</Empty>;
  const make = (
    <Action label="Make a token" confirm="Make it" needs="ADMIN" run={create}>
      <Field name="name" label="Name" required hint="It is recorded as the actor of whatever the token does." />
      <Select name="scope" label="Scope" options={SCOPE_NAMES} />
      <Field
        name="expiresAt"
        label="Expires"
        type="datetime-local"
        hint="With no time, it works until it is revoked."
      />
    </Action>
  );
  return (
    <Panel title="Tokens" actions={make}>
      <Loaded read={pages} what="the tokens">
        {(tokens) => (
          <Table label="Tokens" headings={['Name', 'Scope', 'Made', 'State', '']}>
            {tokens.map(({ id, name, scope, revoked, expiresAt, createdAt }) => {
              const ended = revoked ? 'Revoked' : expiresAt && Date.parse(expiresAt) <= now ? 'Expired' : null;
              return (
                <tr key={id}>
                  <td>
                    <b>{name}</b>
                  </td>
                  <td>{words(scope ?? 'WORKER')}</td>
                  <td className="faint">
                    <Ago at={createdAt} />
                  </td>
                  <td>
                    <Badge tone={ended ? 'quiet' : 'good'}>{ended ?? 'Valid'}</Badge>{' '}
                    {!ended && expiresAt && <small>until {dateAndTime(expiresAt)}</small>}
                  </td>
                  <td className="actions">
                    {!ended && name !== 'owner' && (
                      <Action
                        label="Revoke"
                        title={`Revoke ${name}?`}
                        tone="danger"
                        needs="ADMIN"
                        run={() => act('revokeToken', { name })}
                      >
                        <p>
                          Whatever uses it is refused from now on, and its subscriptions end. This cannot be undone, and
                          the name cannot be used again.
                        </p>
                      </Action>
                    )}
                  </td>
                </tr>
              );
            })}
          </Table>
        )}
      </Loaded>
      <More pages={pages} />
    </Panel>
  );
}
