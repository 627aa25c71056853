import { Pencil, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { ofKind } from '../api/changes';
import { act, ask, mutate } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Action } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Check, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { dateAndTime, visible } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Empty, Loaded, Trouble } from '../ui/states';
import { warnOf } from '../ui/toast';

const All = graphql(
  `query Forges {
    forges {
      name kind url repository token webhookSecret publishes relayFrom rateLimitedUntil
      rule { label users agents problem { ...ProblemFields } }
    }
  }`,
  [ProblemFields],
);

const Access = graphql(`query Access($name: String!) { forge(name: $name) { access { mayPush } } }`);
const Add = graphql(`mutation AddForge($input: AddForgeInput!) { addForge(input: $input) { warnings } }`);
const Edit = graphql(`mutation EditForge($input: EditForgeInput!) { editForge(input: $input) { warnings } }`);

type Forge = ResultOf<typeof All>['forges'][number];

const KINDS = { GITHUB: 'GitHub', GITEA: 'Gitea or Forgejo' };

function settingsOf(form: Form) {
  return { token: form.text('token').trim(), publishes: form.flag('publishes'), relayFrom: form.commas('relayFrom') };
}

function SettingsFields({ forge }: { forge?: Forge }) {
  return (
    <>
      <Field
        name="token"
        label="Where its token is"
        required
        defaultValue={forge?.token}
        hint="env:NAME or file:PATH on the server, never the token itself."
      />
      <Field
        name="webhookSecret"
        label="Where its webhook's secret is"
        defaultValue={forge?.webhookSecret ?? ''}
        hint="Likewise. With none, the forge is only polled."
      />
      <Field
        name="relayFrom"
        label="Trusted reviewers"
        defaultValue={forge?.relayFrom.join(', ')}
        hint="Accounts whose comments go to the agent by themselves, with commas between them."
      />
      <Check name="publishes" label="Open a draft pull request for each result" defaultChecked={forge?.publishes} />
    </>
  );
}

function AddForge() {
  const add = async (form: Form) => {
    const place = {
      kind: form.choice('kind', ['GITHUB', 'GITEA']),
      url: form.optional('url'),
      repository: form.optional('repository'),
    };
    warnOf(
      (
        await mutate(Add, {
          name: form.text('name'),
          ...place,
          ...settingsOf(form),
          webhookSecret: form.optional('webhookSecret'),
        })
      ).addForge,
    );
  };
  return (
    <Action label="Connect a repository" confirm="Connect" tone="primary" needs="ADMIN" size="wide" run={add}>
      <div className="columns">
        <Field name="name" label="Name" required />
        <Select name="kind" label="Kind" options={KINDS} />
      </div>
      <div className="columns">
        <Field name="url" label="API address" required placeholder="https://api.github.com" />
        <Field name="repository" label="Repository" required placeholder="OWNER/NAME" />
      </div>
      <SettingsFields />
    </Action>
  );
}

export function Forges() {
  return (
    <Loaded read={useRead(All, {}, { when: ofKind('forge') })} what="the forges">
      {({ forges }) =>
        forges.length ? (
          <>
            {forges.map((forge) => (
              <Connection key={forge.name} forge={forge} />
            ))}
            <div>
              <AddForge />
            </div>
          </>
        ) : (
          <Empty title="No forge is connected" action={<AddForge />}>
            With a repository on GitHub or Gitea, you can import its issues, mirror tasks and open pull requests.
          </Empty>
        )
      }
    </Loaded>
  );
}

function Connection({ forge }: { forge: Forge }) {
  const { name, rule, rateLimitedUntil } = forge;
  const [access, setAccess] = useState<{ mayPush: boolean | null }>();
  const test = async () => {
    setAccess(undefined);
    setAccess((await ask(Access, { name })).forge?.access);
  };
  const edit = async (form: Form) =>
    warnOf(
      (await mutate(Edit, { forge: name, ...settingsOf(form), webhookSecret: form.text('webhookSecret').trim() }))
        .editForge,
    );
  const actions = (
    <>
      <Action label="Test it" run={test} />
      <Action label={`Change ${name}`} confirm="Save" icon={<Pencil />} needs="ADMIN" run={edit}>
        <SettingsFields forge={forge} />
      </Action>
      <Action
        label={`Remove ${name}`}
        confirm="Remove"
        icon={<Trash2 />}
        tone="danger"
        needs="ADMIN"
        run={() => act('removeForge', { forge: name })}
      >
        <p>Its mirrors stop, and its pull requests are no longer followed. Nothing changes on the forge.</p>
      </Action>
    </>
  );
  const tested =
    access &&
    (access.mayPush === false ? (
      <Badge tone="warn">It answers, and the token cannot push</Badge>
    ) : (
      <Badge tone="good">It answers</Badge>
    ));
  return (
    <Panel title={name} state={tested} actions={actions}>
      <Figures
        className="facts"
        figures={{
          Repository: `${visible(forge.repository)} on ${KINDS[forge.kind]}, at ${visible(forge.url)}`,
          Token: <code>{visible(forge.token)}</code>,
          Webhook: forge.webhookSecret ? (
            <code>{new URL(`webhooks/${name}`, document.baseURI).href}</code>
          ) : (
            'None, so it is polled'
          ),
          'Pull requests': forge.publishes ? 'A draft for each result' : 'Only when asked for',
          Rule:
            rule &&
            visible(`The label ${rule.label}, from ${rule.users.join(' or ')}, launches ${rule.agents.join(' and ')}`),
          'Rate limited until': rateLimitedUntil && dateAndTime(rateLimitedUntil),
        }}
      />
      <Trouble problem={rule?.problem} />
    </Panel>
  );
}
