// The rules that let commands go ahead, and let the sandbox reach hosts.

import { Trash2 } from 'lucide-react';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { ProjectField } from '../flight/choices';
import { Action } from '../ui/Action';
import { Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible, words } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';

const All = graphql(`query Rules { rules { id kind allows within } }`);

const KINDS = { command: 'Commands that begin so', host: 'A host, for the sandbox' };

function add(form: Form) {
  const allows = form.text('kind') === 'host' ? { host: form.text('allows') } : { command: form.text('allows') };
  return act('addRule', { projectPath: form.text('projectPath'), ...allows });
}

export function Rules() {
  const read = useRead(All, {}, { when: ofKind('rule') });
  const actions = (
    <Action label="Add a rule" confirm="Add" run={add}>
      <ProjectField />
      <Select name="kind" label="Kind" options={KINDS} />
      <Field name="allows" label="Allows" required className="code" hint="Such as npm test, or *.example.com." />
    </Action>
  );
  return (
    <Panel title="Rules" actions={actions}>
      <Loaded read={read} what="the rules">
        {({ rules }) =>
          rules.length === 0 ? (
            <Empty title="No rules">A rule lets commands go ahead unasked, or lets the sandbox reach a host.</Empty>
          ) : (
            <Table label="Rules" headings={['Allows', 'Kind', 'In', '']}>
              {rules.map(({ id, kind, allows, within }) => (
                <tr key={id}>
                  <td>
                    <code>{visible(allows)}</code>
                  </td>
                  <td>{words(kind)}</td>
                  <td>{visible(within)}</td>
                  <td className="actions">
                    <Action
                      label={`Remove ${visible(allows)}`}
                      icon={<Trash2 />}
                      run={() => act('removeRule', { id })}
                    />
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
    </Panel>
  );
}
