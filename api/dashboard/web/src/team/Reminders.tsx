import { Pause, Play, Trash2 } from 'lucide-react';
import { useState } from 'react';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, type Named, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Action } from '../ui/Action';
import { Area, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { counted, dateAndTime, visible, words } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { type InTeam, roleChoices } from './team';

const Listed = graphql(`
  query Reminders($project: String) {
    team(project: $project) {
      reminders { id shortId text role { name } nextAt schedule { at everyMinutes time weekday zone } }
    }
  }
`);

type Reminder = ResultOf<typeof Listed>['team']['reminders'][number];

const WEEKDAYS: Named<'Weekday'>[] = ['MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT', 'SUN'];

export function Reminders({ project, team }: InTeam) {
  const read = useRead(Listed, { project }, { when: ofKind('reminder') });
  const add = (form: Form) => {
    const at = form.optional('at');
    return act('addReminder', {
      project,
      text: form.text('text'),
      role: form.optional('role'),
      at: at && new Date(at).toISOString(),
      everyMinutes: form.number('minutes'),
      time: form.optional('time'),
      weekday: form.choice('weekday', WEEKDAYS),
      zone: form.optional('zone'),
    });
  };
  const actions = (
    <Action label="Set a reminder" confirm="Set" run={add}>
      <Area name="text" label="What it says" required />
      <Select name="role" label="Role" options={roleChoices(team)} none="None: it is only posted" />
      <Schedule />
    </Action>
  );
  return (
    <Panel title="Reminders" actions={actions}>
      <Loaded read={read} what="the reminders">
        {({ team: { reminders } }) =>
          reminders.length ? (
            <Table label="Reminders" headings={['Id', 'Says', 'To', 'When', 'Next', '']}>
              {reminders.map((reminder) => (
                <Row key={reminder.id} reminder={reminder} />
              ))}
            </Table>
          ) : (
            <Empty title="No reminders">One is posted in the chat at its time, and can call a role.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}

function Schedule() {
  const [kind, setKind] = useState('DAILY');
  return (
    <div className="columns">
      <Select
        label="Repeats"
        options={['ONCE', 'INTERVAL', 'DAILY', 'WEEKLY']}
        value={kind}
        onChange={({ target }) => setKind(target.value)}
      />
      {kind === 'ONCE' && <Field name="at" label="At" type="datetime-local" required />}
      {kind === 'INTERVAL' && <Field name="minutes" label="Minutes between" type="number" min={5} required />}
      {kind === 'WEEKLY' && <Select name="weekday" label="Day" options={WEEKDAYS} />}
      {(kind === 'DAILY' || kind === 'WEEKLY') && (
        <>
          <Field name="time" label="Time" type="time" required />
          <Field
            name="zone"
            label="Time zone"
            required
            suggestions={Intl.supportedValuesOf('timeZone')}
            defaultValue={Intl.DateTimeFormat().resolvedOptions().timeZone}
          />
        </>
      )}
    </div>
  );
}

function whenOf({ everyMinutes, time, weekday, zone }: Reminder['schedule']): string {
  if (time) return `${weekday ? words(weekday) : 'Daily'} at ${time}, ${zone}`;
  return everyMinutes ? `Every ${counted(everyMinutes, 'minute')}` : 'Once';
}

function Row({ reminder: { id: reminderId, shortId, text, role, schedule, nextAt } }: { reminder: Reminder }) {
  return (
    <tr>
      <td className="id">{shortId}</td>
      <td>{visible(text)}</td>
      <td>{role?.name}</td>
      <td>{whenOf(schedule)}</td>
      <td>{nextAt ? dateAndTime(nextAt) : 'Paused'}</td>
      <td className="actions">
        <Action
          label={`${nextAt ? 'Pause' : 'Resume'} ${shortId}`}
          icon={nextAt ? <Pause /> : <Play />}
          run={() => act('pauseReminder', { reminderId, paused: !!nextAt })}
        />
        <Action
          label={`Remove ${shortId}`}
          confirm="Remove"
          tone="danger"
          icon={<Trash2 />}
          run={() => act('removeReminder', { reminderId })}
        >
          <p>It fires no more. What it has posted stays in the chat.</p>
        </Action>
      </td>
    </tr>
  );
}
