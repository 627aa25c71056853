import { Pencil, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { ofKind } from '../api/changes';
import { act, ask } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Action } from '../ui/Action';
import { Badge, State } from '../ui/Badge';
import { Area, Check, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Loaded } from '../ui/states';
import { TestAgent } from './TestAgent';

const All = graphql(`
  query Agents {
    agents {
      name kind title program args installedAt baseUrl key model subscription onRateLimit fallback
      variables { name value secret } quota { usedPercent }
    }
  }
`);

const Probe = graphql(`query Probe { agents { name probe { readiness version } } }`);

type Agent = ResultOf<typeof All>['agents'][number];

const RECOURSES: Agent['onRateLimit'][] = ['FAIL', 'WAIT', 'FALLBACK'];

export function Agents() {
  const read = useRead(All, {}, { when: ofKind('agent') });
  const [probed, setProbed] = useState<ResultOf<typeof Probe>>();
  const actions = (
    <>
      <Action label="Check their logins" run={() => ask(Probe, {}).then(setProbed)} />
      <Action
        label="Update the price table"
        confirm="Update"
        needs="ADMIN"
        run={(form) => act('updatePrices', { from: form.optional('from') })}
      >
        <p>Prices, aliases and default models follow it.</p>
        <Field name="from" label="From" hint="A URL, or a file on the server. Left empty, the table of genai-prices." />
      </Action>
      <Configure kinds={[...new Set(read.data?.agents.map(({ kind }) => kind)), 'acp', 'custom']} />
    </>
  );
  return (
    <Panel title="Agents" actions={actions}>
      <p className="faint">What is launched from here gets the server's environment, so its PATH and its keys count.</p>
      <Loaded read={read} what="the agents">
        {({ agents }) => (
          <Table label="Agents" headings={['Name', 'Agent', 'Found at', 'Model', 'State', '']}>
            {agents.map((agent) => {
              const { name, program, installedAt, quota } = agent;
              const probe = probed?.agents.find((other) => other.name === name)?.probe;
              return (
                <tr key={name}>
                  <td>
                    <b>{visible(name)}</b>
                  </td>
                  <td>{visible(agent.title)}</td>
                  <td className="faint">
                    {program && !installedAt ? (
                      'Not installed'
                    ) : (
                      <code>{visible(installedAt ?? agent.baseUrl ?? '')}</code>
                    )}
                  </td>
                  <td>{visible(agent.model ?? '')}</td>
                  <td>
                    {probe && (
                      <>
                        <State value={probe.readiness} /> <small>{visible(probe.version ?? '')}</small>
                      </>
                    )}
                    {quota?.usedPercent != null && <Badge>{quota.usedPercent}% of its quota</Badge>}
                  </td>
                  <td className="actions">
                    <TestAgent name={name} />
                    <Configure agent={agent} />
                    <Action
                      label={`Remove ${name}`}
                      confirm="Remove"
                      icon={<Trash2 />}
                      tone="danger"
                      needs="ADMIN"
                      run={() => act('removeAgent', { name })}
                    >
                      <p>
                        One that you added is removed, and a built-in one goes back to its defaults. Work that has
                        started keeps its settings.
                      </p>
                    </Action>
                  </td>
                </tr>
              );
            })}
          </Table>
        )}
      </Loaded>
    </Panel>
  );
}

function variablesOf(form: Form, before: Agent['variables']) {
  const pairs = (field: string, as: 'value' | 'secret') =>
    form.lines(field).map((line) => {
      const [name = '', ...rest] = line.split('=');
      if (!rest.length) throw new Error(`\`${name}\` has no value. Write each variable as NAME=VALUE`);
      return { name: name.trim(), [as]: rest.join('=') };
    });
  const given = [...pairs('values', 'value'), ...pairs('secrets', 'secret')];
  return [
    ...given,
    ...before.filter(({ name }) => !given.some((kept) => kept.name === name)).map(({ name }) => ({ name })),
  ];
}

function Configure({ agent, kinds = [] }: { agent?: Agent; kinds?: string[] }) {
  const save = (form: Form) => {
    // A field that is as it was is left out, so that a default does not become a setting.
    const changed = (name: 'program' | 'model' | 'baseUrl' | 'key' | 'fallback') =>
      form.text(name).trim() === (agent?.[name] ?? '') ? undefined : (form.optional(name) ?? null);
    const args = form.lines('args');
    return act('configureAgent', {
      name: agent?.name ?? form.text('name'),
      kind: form.optional('kind'),
      program: changed('program'),
      model: changed('model'),
      baseUrl: changed('baseUrl'),
      key: changed('key'),
      fallback: changed('fallback'),
      args: args.join('\n') === (agent?.args ?? []).join('\n') ? undefined : args,
      onRateLimit: form.choice('onRateLimit', RECOURSES),
      subscription: form.flag('subscription'),
      variables: variablesOf(form, agent?.variables ?? []),
    });
  };
  const listed = (as: 'value' | 'secret') =>
    agent?.variables.flatMap((it) => (it[as] === null ? [] : `${it.name}=${it[as]}`)).join('\n');
  return (
    <Action
      label={agent ? `Change ${agent.name}` : 'Add an agent'}
      confirm="Save"
      icon={agent && <Pencil />}
      needs="ADMIN"
      size="wide"
      run={save}
    >
      {!agent && (
        <div className="columns">
          <Field name="name" label="Name" required />
          <Select
            name="kind"
            label="Kind"
            options={Object.fromEntries(kinds.map((kind) => [kind, kind]))}
            hint="custom is any OpenAI-compatible API."
          />
        </div>
      )}
      <Field name="model" label="Model" defaultValue={agent?.model ?? ''} hint="For launches that name none." />
      {(!agent || agent.program) && (
        <div className="columns">
          <Field
            name="program"
            label="Program"
            defaultValue={agent?.program ?? ''}
            hint="An absolute path, or a name on PATH."
          />
          <Area
            name="args"
            label="Arguments"
            rows={1}
            className="code"
            defaultValue={agent?.args.join('\n')}
            hint="For ACP. One a line."
          />
        </div>
      )}
      {!agent?.program && (
        <div className="columns">
          <Field name="baseUrl" label="API address" defaultValue={agent?.baseUrl ?? ''} />
          <Field
            name="key"
            label="Where its key is"
            defaultValue={agent?.key ?? ''}
            hint="env:NAME or file:PATH, never the key itself."
          />
        </div>
      )}
      <div className="columns">
        <Area
          name="values"
          label="Variables"
          rows={2}
          className="code"
          defaultValue={listed('value')}
          hint="NAME=VALUE, one a line. They are kept in the log."
        />
        <Area
          name="secrets"
          label="Secret variables"
          rows={2}
          className="code"
          defaultValue={listed('secret')}
          hint="NAME=env:OTHER or NAME=file:PATH."
        />
      </div>
      <div className="columns">
        <Select name="onRateLimit" label="At a rate limit" options={RECOURSES} defaultValue={agent?.onRateLimit} />
        <Field name="fallback" label="Fallback agent" defaultValue={agent?.fallback ?? ''} />
      </div>
      <Check
        name="subscription"
        label="Paid by subscription"
        hint="Its costs are then estimates."
        defaultChecked={agent?.subscription}
      />
    </Action>
  );
}
