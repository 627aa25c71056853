// Fields whose suggestions come from the server. Whatever starts an agent uses them.

import { ofKind } from '../api/changes';
import { graphql, type Named, Paging } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import { Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';

const Choices = graphql(
  `query Choices { agents { name provider program installedAt model } models { provider aliases } profiles { name } forges { name } }`,
);

const Hosts = graphql(`query HostNames { hosts { id name kind } }`);

const Projects = graphql(
  `query Projects($after: String) {
    projects(first: 100, after: $after) { nodes { id name folders { path } } pageInfo { ...Paging } }
  }`,
  [Paging],
);

function useChoices() {
  return useRead(Choices, {}, { when: ofKind('agent', 'profile', 'forge') }).data;
}

export function useProjects() {
  return usePages(Projects, {}, (data) => data.projects, { when: ofKind('project'), whole: true }).data;
}

export function useHosts() {
  return useRead(Hosts, {}, { when: ofKind('host') }).data?.hosts ?? [];
}

/** Each as a launch takes it. An API that has no model yet ends in a colon. */
export function useAgents(): string[] {
  const usable = useChoices()?.agents.filter(({ program, installedAt }) => !program || installedAt) ?? [];
  return usable.map(({ name, program, model }) => (program || model ? name : `${name}:`));
}

/** Those, and each with every short name for its provider's models. */
export function useAgentsAndModels(): string[] {
  const [usable, choices] = [useAgents(), useChoices()];
  return usable.flatMap((agent) => {
    const name = agent.replace(/:$/, '');
    const provider = choices?.agents.find((known) => known.name === name)?.provider;
    const aliases = choices?.models.filter((model) => model.provider === provider).flatMap((model) => model.aliases);
    return [agent, ...(aliases ?? []).map((alias) => `${name}:${alias}`)];
  });
}

export const AGENT_FORMS = 'NAME, NAME:MODEL or cmd:SHELL LINE';

export function AgentField({ optional, defaultValue }: { optional?: string; defaultValue?: string }) {
  return (
    <Field
      name="agent"
      label="Agent"
      placeholder={AGENT_FORMS}
      suggestions={useAgentsAndModels()}
      required={!optional}
      hint={optional}
      defaultValue={defaultValue}
    />
  );
}

/** With `places`, it is for agents, which can also go to whichever has room. */
export function HostField({ places, defaultValue }: { places?: boolean; defaultValue?: string }) {
  const names = useHosts().map(({ name }) => name);
  return (
    <Field
      name="host"
      label="Host"
      placeholder="local"
      suggestions={places ? ['any', ...names] : names}
      defaultValue={defaultValue}
    />
  );
}

const LAST_PROJECT = 'flightdeck.project';

/** Makes a form's project the default, once the server has taken it. */
export function keepProject(form: Form): void {
  const path = form.optional('projectPath');
  if (path) localStorage.setItem(LAST_PROJECT, path);
}

export function ProjectField({ defaultValue }: { defaultValue?: string }) {
  const paths = useProjects()?.flatMap(({ folders }) => folders.map(({ path }) => path));
  return (
    <Field
      name="projectPath"
      label="Project"
      required
      placeholder="The repository's absolute path"
      suggestions={paths}
      defaultValue={defaultValue ?? localStorage.getItem(LAST_PROJECT) ?? paths?.at(-1)}
    />
  );
}

function byName(named: { name: string }[] = []): Record<string, string> {
  return Object.fromEntries(named.map(({ name }) => [name, name]));
}

export function ForgeField() {
  return (
    <Select
      name="forge"
      label="Forge"
      options={byName(useChoices()?.forges)}
      none="The one that the project's origin leads to"
    />
  );
}

export const PERMISSIONS: Named<'Permissions'>[] = ['ASK', 'SANDBOX', 'AUTO', 'MANUAL', 'PLAN'];

export const PERMISSION_NAMES: Record<Named<'Permissions'>, string> = {
  ASK: 'Ask before commands',
  SANDBOX: 'Never ask, in a sandbox',
  AUTO: 'Never ask',
  MANUAL: 'Ask before edits too',
  PLAN: 'Only read',
};

interface Conduct {
  profile: string | null;
  permissions: Named<'Permissions'> | null;
}

export function ConductFields({ chosen }: { chosen?: Conduct }) {
  const profiles = byName([...(chosen?.profile ? [{ name: chosen.profile }] : []), ...(useChoices()?.profiles ?? [])]);
  return (
    <div className="columns">
      <Select
        name="profile"
        label="Profile"
        options={profiles}
        none="The default"
        defaultValue={chosen?.profile ?? ''}
      />
      <Select
        name="permissions"
        label="Permissions"
        options={PERMISSION_NAMES}
        none="As the profile says"
        defaultValue={chosen?.permissions ?? ''}
      />
    </div>
  );
}

export function conductOf(form: Form): { profile?: string; permissions?: Named<'Permissions'> } {
  return { profile: form.optional('profile'), permissions: form.choice('permissions', PERMISSIONS) };
}
