// A Flight's tasks as issues on a forge, and what both sides changed at once.

import { act } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { ForgeField } from '../flight/choices';
import { Action } from '../ui/Action';
import { State } from '../ui/Badge';
import { counted, visible, words } from '../ui/format';
import { Outward, Panel, Table } from '../ui/Panel';
import { Trouble } from '../ui/states';
import { Ago } from '../ui/Time';

export const MirrorFields = graphql(
  `fragment MirrorFields on Mirror {
    repository state changedAt problem { ...ProblemFields }
    issues { taskKey state number url problem { ...ProblemFields } }
    conflicts { number issueNumber field winner localValue hostValue }
  }`,
  [ProblemFields],
);

interface MirrorProps {
  flight: { id: string; mirror: ResultOf<typeof MirrorFields> | null };
  title?: string;
}

export function Mirror({ flight: { id: flightId, mirror }, title = 'Mirror' }: MirrorProps) {
  const start = (
    <Action label="Start mirroring" run={(form) => act('startMirror', { flightId, forge: form.optional('forge') })}>
      <p>
        Each task becomes an issue on the forge, under a milestone named for this Flight. Edits on either side reach the
        other.
      </p>
      <ForgeField />
    </Action>
  );
  if (!mirror)
    return (
      <Panel title={title} actions={start}>
        <p className="faint">Its tasks can be kept the same as issues on a forge.</p>
      </Panel>
    );
  const { state, issues, conflicts } = mirror;
  const controls = (
    <>
      <Action label="Sync now" run={() => act('syncMirror', { flightId })} />
      <Action label="Stop mirroring" run={() => act('stopMirror', { flightId })}>
        <p>Nothing more is sent or fetched. The issues stay on the forge, and a later start merges what has changed.</p>
      </Action>
    </>
  );
  return (
    <Panel title={title} state={<State value={state} />} actions={state === 'STOPPED' ? start : controls}>
      <p className="row wrap faint">
        <span>
          {visible(mirror.repository)}: {counted(issues.length, 'issue')}, changed <Ago at={mirror.changedAt} />
        </span>
        {issues.map(
          ({ number, url }) =>
            number && (
              <Outward key={number} href={url}>
                #{number}
              </Outward>
            ),
        )}
      </p>
      <Trouble problem={mirror.problem} />
      {issues.map(({ taskKey, problem }) => (
        <Trouble key={taskKey} problem={problem} tone="warn" />
      ))}
      {issues.some(({ state }) => state === 'DELETED' || state === 'TRANSFERRED') && (
        <div>
          <Action label="Make the lost issues again" run={() => act('recreateMirroredIssues', { flightId })} />
        </div>
      )}
      {conflicts.length > 0 && (
        <>
          <p>Both sides changed these. The newer value has won, and the other stays here until you acknowledge it.</p>
          <Table label="Conflicts" headings={['Issue', 'Field', 'Here', 'On the forge', 'Won', '']}>
            {conflicts.map(({ number, issueNumber, field, winner, localValue, hostValue }) => (
              <tr key={number}>
                <td>{issueNumber ? `#${issueNumber}` : 'Milestone'}</td>
                <td>{words(field)}</td>
                <td>{visible(localValue)}</td>
                <td>{visible(hostValue)}</td>
                <td>{winner === 'LOCAL' ? 'Here' : 'The forge'}</td>
                <td className="actions">
                  <Action
                    label="Acknowledge"
                    run={() => act('acknowledgeConflicts', { flightId, numbers: [number] })}
                  />
                </td>
              </tr>
            ))}
          </Table>
        </>
      )}
    </Panel>
  );
}
