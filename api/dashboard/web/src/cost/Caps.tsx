import { Pencil, Trash2 } from 'lucide-react';
import { act } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { Action } from '../ui/Action';
import { State, toneOf } from '../ui/Badge';
import { Field } from '../ui/fields';
import { dateAndTime, dollars, visible } from '../ui/format';
import { Panel, Table } from '../ui/Panel';

export const CapFields = graphql(
  `fragment CapFields on Cap { name limitUsd spentUsd reservedUsd state overriddenUntil }`,
);

type Cap = ResultOf<typeof CapFields>;

export function Caps({ caps }: { caps: Cap[] }) {
  return (
    <Panel title="Caps" actions={<SetCap />}>
      {caps.length ? (
        <Table label="Caps" headings={['Cap', 'Used', '#Spent', '#Held', '#Limit', 'State', '']}>
          {caps.map((cap) => (
            <Row key={cap.name} cap={cap} />
          ))}
        </Table>
      ) : (
        <p className="faint">There is no cap, so nothing limits what agents spend. An admin can set one.</p>
      )}
    </Panel>
  );
}

function Row({ cap }: { cap: Cap }) {
  const { name, spentUsd, limitUsd, state, overriddenUntil } = cap;
  return (
    <tr>
      <td>
        <code>{visible(name)}</code>
      </td>
      <td>
        {spentUsd && (
          <progress className={toneOf(state)} aria-label={`Used of ${name}`} value={spentUsd} max={limitUsd} />
        )}
      </td>
      <td className="number">{spentUsd ? dollars(spentUsd) : '–'}</td>
      <td className="number">{dollars(cap.reservedUsd)}</td>
      <td className="number">{dollars(limitUsd)}</td>
      <td>
        <State value={state} />{' '}
        {state === 'OVERRIDDEN' && overriddenUntil && <small>until {dateAndTime(overriddenUntil)}</small>}
      </td>
      <td className="actions">
        {state !== 'OK' && (
          <Action
            label="Lift"
            title={`Lift the cap ${name}?`}
            needs="ADMIN"
            run={(form) =>
              act('overrideCap', { name, minutes: Number(form.text('minutes')), reason: form.text('reason') })
            }
          >
            <p>Agents spend past it until the time is up.</p>
            <Field name="minutes" label="Minutes" type="number" required defaultValue={60} />
            <Field name="reason" label="Why" required hint="This is recorded." />
          </Action>
        )}
        <SetCap cap={cap} />
        <Action
          label={`Remove the cap ${name}`}
          confirm="Remove"
          icon={<Trash2 />}
          tone="danger"
          needs="ADMIN"
          run={() => act('setCap', { name, limitUsd: null })}
        >
          <p>It will no longer stop any agent.</p>
        </Action>
      </td>
    </tr>
  );
}

function SetCap({ cap }: { cap?: Cap }) {
  return (
    <Action
      label={cap ? `Change the cap ${cap.name}` : 'Set a cap'}
      confirm="Save"
      icon={cap && <Pencil />}
      needs="ADMIN"
      run={(form) => act('setCap', { name: form.text('name'), limitUsd: form.text('limit').trim() })}
    >
      <Field
        name="name"
        label="Cap"
        required
        readOnly={!!cap}
        defaultValue={cap?.name}
        suggestions={['daily', 'monthly', 'conversation']}
        hint="daily, monthly, conversation, provider:NAME or flight:ID."
      />
      <Field
        name="limit"
        label="Limit in dollars"
        required
        inputMode="decimal"
        defaultValue={cap && Number(cap.limitUsd)}
        hint="Agents that are at work stop when it is reached."
      />
    </Action>
  );
}
