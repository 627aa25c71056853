// Adds a role, or changes one.

import { useNavigate } from 'react-router';
import { mutate } from '../api/client';
import { graphql, type Named } from '../api/graphql';
import { AgentField, ConductFields, conductOf, HostField, keepProject, ProjectField } from '../flight/choices';
import { Action } from '../ui/Action';
import { Area, Check, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { warnOf } from '../ui/toast';
import { type InTeam, type Role, type Team, teamRoute } from './team';

const Add = graphql(
  `mutation AddRole($input: AddRoleInput!) { addRole(input: $input) { warnings role { projectId } } }`,
);
const Change = graphql(`mutation ChangeRole($input: ChangeRoleInput!) { changeRole(input: $input) { warnings } }`);

const TEMPLATES: Named<'RoleTemplate'>[] = ['MANAGER', 'PLANNER', 'DEVELOPER', 'REVIEWER', 'TESTER'];
const EFFORTS: Named<'Effort'>[] = ['LOW', 'MEDIUM', 'HIGH'];

/** A blank field takes its setting away. A responsibility that is left as it was goes on following the template. */
function settingsOf(form: Form, role?: Role) {
  const { profile = null, permissions = null } = conductOf(form);
  const responsibility = form.optional('responsibility') ?? null;
  return {
    template: form.choice('template', TEMPLATES) ?? null,
    effort: form.choice('effort', EFFORTS) ?? null,
    responsibility: responsibility === role?.responsibility ? undefined : responsibility,
    instructions: form.optional('instructions') ?? null,
    repository: form.optional('repository') ?? null,
    baseBranch: form.optional('baseBranch') ?? null,
    host: form.optional('host'),
    shared: form.flag('shared'),
    profile,
    permissions,
  };
}

export function AddRole({ path, team }: { path?: string; team?: Team }) {
  const navigate = useNavigate();
  const add = async (form: Form) => {
    const input = {
      project: form.text('projectPath'),
      name: form.text('name'),
      agent: form.text('agent'),
      ...settingsOf(form),
    };
    const { addRole } = await mutate(Add, input);
    keepProject(form);
    warnOf(addRole);
    await navigate(teamRoute('roles', addRole.role.projectId));
  };
  return (
    <Action label="Add a role" confirm="Add" tone="primary" run={add}>
      <div className="columns">
        <Field name="name" label="Name" required hint="What follows the @ of a mention." />
        <ProjectField defaultValue={path} />
      </div>
      <Settings team={team} />
    </Action>
  );
}

export function EditRole({ project, team, role }: InTeam & { role: Role }) {
  const change = async (form: Form) => {
    // The field has one line, so it cannot give back a script of several as it was.
    const agent = form.text('agent') === role.agent.replace(/[\r\n]/g, '') ? undefined : form.text('agent');
    warnOf((await mutate(Change, { project, name: role.name, agent, ...settingsOf(form, role) })).changeRole);
  };
  return (
    <Action label="Edit" title={`Edit ${role.name}`} confirm="Save" run={change}>
      <p>The change holds for its queued calls. A turn that is running keeps its settings.</p>
      <Settings team={team} role={role} />
    </Action>
  );
}

function Settings({ team, role }: { team?: Team; role?: Role }) {
  const repositories = Object.fromEntries(team?.repositories.map(({ name }) => [name, name]) ?? []);
  return (
    <>
      <AgentField defaultValue={role?.agent} />
      <div className="columns">
        <Select name="template" label="Template" options={TEMPLATES} none="None" defaultValue={role?.template ?? ''} />
        <Select
          name="effort"
          label="Effort"
          options={EFFORTS}
          none="The agent's own"
          defaultValue={role?.effort ?? ''}
        />
      </div>
      <ConductFields chosen={role} />
      <Field
        name="responsibility"
        label="Responsibility"
        hint="What the others are told that it is for. The default is its template's."
        defaultValue={role?.responsibility}
      />
      <Area name="instructions" label="Instructions" defaultValue={role?.instructions ?? ''} />
      <div className="columns">
        <Select
          name="repository"
          label="Repository"
          options={repositories}
          none="The project's own"
          defaultValue={role?.repository ?? ''}
        />
        <Field name="baseBranch" label="Base" placeholder="What is checked out" defaultValue={role?.baseBranch ?? ''} />
        <HostField places />
      </div>
      <Check
        name="shared"
        label="Work in the checkout itself"
        hint="Nothing there is saved in snapshots."
        defaultChecked={role?.shared}
      />
    </>
  );
}
