// Source synchronisations, and their conflicts.

import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, type Named, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { HostField, ProjectField } from '../flight/choices';
import { Action, Menu } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Area, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { counted, visible } from '../ui/format';
import { Disclosure, Output } from '../ui/Output';
import { Panel } from '../ui/Panel';
import { Empty, Loaded, Trouble } from '../ui/states';
import { FileText } from './Files';

const All = graphql(
  `query Syncs {
    syncs {
      id shortId host { name } folder scopes paused settled files leftOut conflicts { path deleted } problem { ...ProblemFields }
    }
  }`,
  [ProblemFields],
);

const Versions = graphql(`query Versions($id: ID!, $path: String!) {
  sync(id: $id) { conflict(path: $path) { HOME: version(side: HOME) { text cut } AWAY: version(side: AWAY) { text cut } } }
}`);

type Sync = ResultOf<typeof All>['syncs'][number];

const SIDES: Named<'SyncSide'>[] = ['HOME', 'AWAY'];

export function Syncs() {
  const start = (form: Form) =>
    act('startSync', {
      projectPath: form.text('projectPath'),
      host: form.optional('host') ?? 'local',
      folder: form.text('folder'),
      scopes: form.lines('scopes'),
    });
  const add = (
    <Action label="Start a sync" confirm="Start" run={start}>
      <p>
        Edits and deletions cross in both ways. Secrets, build output and ignored files stay out, and nothing is
        committed.
      </p>
      <ProjectField />
      <div className="columns">
        <HostField />
        <Field name="folder" label="The folder there" required />
      </div>
      <Area name="scopes" label="Scopes" required rows={2} hint="Files and folders, one a line. A dot is everything." />
    </Action>
  );
  return (
    <Loaded read={useRead(All, {}, { when: ofKind('sync') })} what="the syncs">
      {({ syncs }) =>
        syncs.length ? (
          <>
            {syncs.map((sync) => (
              <One key={sync.id} sync={sync} />
            ))}
            <div className="row">{add}</div>
          </>
        ) : (
          <Empty title="No syncs" action={add}>
            A sync keeps parts of a project's folder the same as a folder on another host.
          </Empty>
        )
      }
    </Loaded>
  );
}

function One({ sync }: { sync: Sync }) {
  const { id: syncId, shortId, host, paused, conflicts, leftOut } = sync;
  const state = (
    <>
      {conflicts.length > 0 && <Badge tone="warn">{counted(conflicts.length, 'conflict')}</Badge>}
      {paused && <Badge>Paused</Badge>}
      {!sync.settled && <Badge tone="busy">Syncing</Badge>}
    </>
  );
  const actions = (
    <>
      <Action label="Sync now" run={() => act('runSync', { syncId })} />
      <Menu label={`More actions for ${shortId}`}>
        <Action label={paused ? 'Resume' : 'Pause'} run={() => act('pauseSync', { syncId, paused: !paused })} />
        <Action label="Remove" title={`Remove ${shortId}?`} tone="danger" run={() => act('removeSync', { syncId })}>
          <p>Both folders stay as they are.</p>
        </Action>
      </Menu>
    </>
  );
  return (
    <Panel title={shortId} state={state} actions={actions}>
      <p className="faint">
        {counted(sync.files, 'file')} of {visible(sync.scopes.join(', ') || 'the project')} agreed with{' '}
        <code>{visible(`${host.name}:${sync.folder}`)}</code>
      </p>
      <Trouble problem={sync.problem} tone="warn" />
      {conflicts.map(({ path, deleted }) => (
        <Disclosure
          key={path}
          summary={`${visible(path)}: ${deleted ? 'changed and deleted' : 'changed on both sides'}`}
        >
          <Conflict id={syncId} path={path} host={host.name} />
        </Disclosure>
      ))}
      {leftOut.length > 0 && (
        <Disclosure summary={`${leftOut.length} left out`}>
          <Output label="Left out">{leftOut.join('\n')}</Output>
        </Disclosure>
      )}
    </Panel>
  );
}

function Conflict({ id, path, host }: { id: string; path: string; host: string }) {
  const names = { HOME: "the project's", AWAY: `${host}'s` };
  return (
    <Loaded read={useRead(Versions, { id, path }, { when: ofKind('sync') })} what="both versions">
      {({ sync: { conflict } }) => (
        <div className="columns">
          {SIDES.map((side) => (
            <div key={side} className="stack tight">
              <div className="row">
                <Action
                  label={`Keep ${names[side]}`}
                  run={() => act('resolveSyncConflict', { syncId: id, path, keep: side })}
                />
              </div>
              {conflict?.[side] ? (
                <FileText label={`The version that is ${names[side]}`} file={conflict[side]} />
              ) : (
                <p className="faint">It was deleted there.</p>
              )}
            </div>
          ))}
        </div>
      )}
    </Loaded>
  );
}
