// Workspaces, and the terminals that are in none.

import { NavLink, useNavigate, useParams } from 'react-router';
import { ofKind } from '../api/changes';
import { act, mutate } from '../api/client';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { useMay } from '../api/viewer';
import { HostField, keepProject, ProjectField } from '../flight/choices';
import { Action, Menu } from '../ui/Action';
import { Badge, Dot } from '../ui/Badge';
import { Area, Field, Options } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible } from '../ui/format';
import { Empty, Loaded } from '../ui/states';
import { toast } from '../ui/toast';
import { Panes, type Workspace, WorkspaceFields } from './Panes';
import { type Terminal, TerminalFields, TerminalView, useOpenTerminal } from './terminals';

const All = graphql(`query Workspaces { workspaces { ...WorkspaceFields } terminals { ...TerminalFields } }`, [
  WorkspaceFields,
  TerminalFields,
]);

const Create = graphql(
  `mutation CreateWorkspace($input: CreateWorkspaceInput!) { createWorkspace(input: $input) { workspace { shortId } } }`,
);

const COLUMNS = { 1: '1 column', 2: '2 columns', 3: '3 columns', 4: '4 columns' };

export function WorkspacesPage() {
  const id = useParams().id?.toLowerCase();
  const read = useRead(All, {}, { when: ofKind('workspace', 'terminal') });
  const isMeant = (it: { id: string; shortId: string }) => [it.id, it.shortId].some((own) => own.toLowerCase() === id);
  return (
    <Loaded read={read} what="the workspaces">
      {({ workspaces, terminals }) => {
        const inPanes = new Set(workspaces.flatMap(({ panes }) => panes.map(({ terminal }) => terminal?.id)));
        const [workspace, terminal] = [id ? workspaces.find(isMeant) : undefined, terminals.find(isMeant)];
        return (
          <>
            <header className="heading stack tight">
              <div className="row wrap">
                <h1 className="grow">Workspaces</h1>
                <NewTerminal />
                <NewWorkspace />
              </div>
              <nav className="tabs" aria-label="Workspaces and terminals">
                {workspaces.map(({ shortId, name }) => (
                  <NavLink key={shortId} to={`/workspaces/${shortId}`}>
                    {visible(name)}
                  </NavLink>
                ))}
                {terminals
                  .filter((it) => !inPanes.has(it.id))
                  .map(({ shortId, state }) => (
                    <NavLink key={shortId} to={`/workspaces/${shortId}`}>
                      <Dot state={state} /> {shortId}
                    </NavLink>
                  ))}
              </nav>
            </header>
            {workspace && <One key={workspace.id} workspace={workspace} />}
            {terminal && <Loose terminal={terminal} />}
            {!workspace && !terminal && (
              <Empty title={workspaces.length ? 'Choose a workspace' : 'No workspaces'}>
                A workspace is a saved layout of terminals, conversations and files, on one host.
              </Empty>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function programOf(form: Form) {
  return { program: form.optional('program'), args: form.lines('args') };
}

function ProgramFields() {
  return (
    <>
      <Field name="program" label="Program" placeholder="A shell" hint="One of the server's terminal_programs." />
      <Area name="args" label="Arguments" className="code" rows={2} hint="One a line." />
    </>
  );
}

function NewTerminal() {
  const open = useOpenTerminal();
  const run = (form: Form) =>
    open({ host: form.optional('host'), folder: form.optional('folder'), ...programOf(form) });
  return (
    <Action label="New terminal" confirm="Open" run={run}>
      <div className="columns">
        <HostField />
        <Field name="folder" label="Folder" hint="On another host, the default is its first root or its home." />
      </div>
      <ProgramFields />
    </Action>
  );
}

function NewWorkspace() {
  const navigate = useNavigate();
  const create = async (form: Form) => {
    const [name, projectPath] = [form.text('name'), form.text('projectPath')];
    const made = await mutate(Create, {
      name,
      projectPath,
      host: form.optional('host'),
      folder: form.optional('folder'),
    });
    keepProject(form);
    await navigate(`/workspaces/${made.createWorkspace.workspace.shortId}`);
  };
  return (
    <Action label="New workspace" confirm="Create" tone="primary" run={create}>
      <div className="columns">
        <Field name="name" label="Name" required />
        <ProjectField />
      </div>
      <div className="columns">
        <HostField />
        <Field name="folder" label="Folder" placeholder="The project's" />
      </div>
    </Action>
  );
}

function One({ workspace }: { workspace: Workspace }) {
  const { id: workspaceId, name, host, folder, open, columns } = workspace;
  const arrange = (chosen: string) => act('arrangeWorkspace', { workspaceId, columns: Number(chosen) }).catch(toast);
  return (
    <>
      <div className="toolbar row wrap">
        <Badge tone={open ? 'good' : 'quiet'}>{open ? 'Open' : 'Dormant'}</Badge>
        <code className="clip grow faint">{visible(`${host.name}:${folder}`)}</code>
        <select
          aria-label="Layout"
          value={columns}
          disabled={!useMay()}
          onChange={({ target }) => void arrange(target.value)}
        >
          <Options options={COLUMNS} />
        </select>
        {open ? (
          <Action
            label="Close"
            title={`Close ${visible(name)}?`}
            confirm="Close it"
            run={() => act('closeWorkspace', { workspaceId })}
          >
            <p>The programs in its terminals end. Its layout stays.</p>
          </Action>
        ) : (
          <Action label="Open" tone="primary" run={() => act('openWorkspace', { workspaceId })} />
        )}
        <Menu label="More actions">
          <Action
            label="Add a terminal"
            confirm="Add"
            run={(form) => act('addPane', { workspaceId, ...programOf(form) })}
          >
            <ProgramFields />
          </Action>
          <Action
            label="Add a conversation"
            confirm="Add"
            run={(form) => act('addPane', { workspaceId, conversationId: form.text('id').trim() })}
          >
            <Field name="id" label="Conversation or attempt" placeholder="C-7K2Q" required />
          </Action>
          <Action
            label="Add a file"
            confirm="Add"
            run={(form) => act('addPane', { workspaceId, path: form.text('path') })}
          >
            <Field name="path" label="Path" hint="From the workspace's folder." required />
          </Action>
          <Action
            label="Remove"
            title={`Remove ${visible(name)}?`}
            tone="danger"
            run={() => act('removeWorkspace', { workspaceId })}
          >
            <p>Its terminals end, and what they have shown is dropped. No file changes.</p>
          </Action>
        </Menu>
      </div>
      <Panes workspace={workspace} />
    </>
  );
}

function Loose({ terminal }: { terminal: Terminal }) {
  return (
    <div className="panes">
      <section className="pane" aria-label={terminal.shortId}>
        {terminal.state === 'ENDED' && (
          <header className="row">
            <b className="grow">It has ended</b>
            <Action label="Remove" run={() => act('killTerminal', { terminalId: terminal.id, remove: true })} />
          </header>
        )}
        <TerminalView terminal={terminal} />
      </section>
    </div>
  );
}
