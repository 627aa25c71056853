import { Copy, Pencil, Trash2 } from 'lucide-react';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, type Named, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { PERMISSION_NAMES, PERMISSIONS } from '../flight/choices';
import { Action } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Area, Check, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible, words } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Loaded } from '../ui/states';

const All = graphql(
  `query Profiles { profiles { name description builtIn instructions tools permissions model memory } }`,
);

type Profile = ResultOf<typeof All>['profiles'][number];

const TOOLS: Named<'AgentTool'>[] = [
  'READ_FILE',
  'LIST_DIRECTORY',
  'GREP',
  'WRITE_FILE',
  'EDIT_FILE',
  'BASH',
  'WEB_FETCH',
  'SPAWN_SUBAGENT',
];

export function Profiles() {
  return (
    <Panel title="Profiles" actions={<Edit />}>
      <Loaded read={useRead(All, {}, { when: ofKind('profile') })} what="the profiles">
        {({ profiles }) => (
          <Table label="Profiles" headings={['Name', 'For', 'Permissions', 'Tools', '']}>
            {profiles.map((profile) => (
              <tr key={profile.name}>
                <td>
                  <b>{profile.name}</b> {profile.builtIn && <Badge>Built in</Badge>}
                </td>
                <td>{visible(profile.description)}</td>
                <td>{PERMISSION_NAMES[profile.permissions]}</td>
                <td className="faint">{profile.tools?.map(words).join(', ') ?? 'All'}</td>
                <td className="actions">
                  <Edit profile={profile} />
                  {!profile.builtIn && (
                    <Action
                      label={`Delete ${profile.name}`}
                      confirm="Delete"
                      icon={<Trash2 />}
                      tone="danger"
                      run={() => act('deleteProfile', { name: profile.name })}
                    >
                      <p>No launch can name it any more. Conversations that started with it keep its settings.</p>
                    </Action>
                  )}
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
    </Panel>
  );
}

/** A built-in profile is copied, since it cannot be changed. */
function Edit({ profile }: { profile?: Profile }) {
  const save = (form: Form) => {
    const tools = TOOLS.filter((tool) => form.flag(tool));
    return act('setProfile', {
      name: form.text('name'),
      description: form.text('description'),
      instructions: form.optional('instructions') ?? null,
      model: form.optional('model') ?? null,
      permissions: form.choice('permissions', PERMISSIONS),
      memory: form.flag('memory'),
      tools: tools.length === TOOLS.length ? null : tools,
    });
  };
  const own = profile?.builtIn ? undefined : profile;
  const button = profile
    ? { label: `${own ? 'Change' : 'Copy'} ${profile.name}`, icon: own ? <Pencil /> : <Copy /> }
    : { label: 'Add a profile' };
  return (
    <Action {...button} confirm="Save" size="wide" run={save}>
      <div className="columns">
        <Field name="name" label="Name" required readOnly={!!own} defaultValue={own?.name} />
        <Field name="description" label="What it is for" defaultValue={profile?.description} />
      </div>
      <Area
        name="instructions"
        label="Instructions"
        rows={6}
        defaultValue={profile?.instructions ?? ''}
        hint="They are added to the agent's system prompt."
      />
      <div className="columns">
        <Select name="permissions" label="Permissions" options={PERMISSION_NAMES} defaultValue={profile?.permissions} />
        <Field
          name="model"
          label="Model"
          defaultValue={profile?.model ?? ''}
          hint="It beats the one that a launch chooses."
        />
      </div>
      <Check name="memory" label="Give its agents a brief from memory" defaultChecked={profile?.memory ?? true} />
      <fieldset>
        <legend>Tools</legend>
        <div className="columns small">
          {TOOLS.map((tool) => (
            <Check key={tool} name={tool} label={words(tool)} defaultChecked={profile?.tools?.includes(tool) ?? true} />
          ))}
        </div>
      </fieldset>
    </Action>
  );
}
