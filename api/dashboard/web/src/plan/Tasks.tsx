// A plan's milestones, each with its tasks.

import { Pencil, Play, Trash2 } from 'lucide-react';
import { Link } from 'react-router';
import { act, mutate } from '../api/client';
import { graphql } from '../api/graphql';
import { AgentField } from '../flight/choices';
import type { Flight } from '../flight/flight';
import { Action } from '../ui/Action';
import { State } from '../ui/Badge';
import { Area, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible, words } from '../ui/format';
import { warnOf } from '../ui/toast';
import type { Plan, Task } from './plan';

const LaunchTasks = graphql(
  `mutation LaunchTasks($input: LaunchTasksInput!) { launchTasks(input: $input) { warnings } }`,
);

const ROLES: Task['role'][] = ['BUILDER', 'SCOUT', 'REVIEWER', 'COORDINATOR'];

export async function launchTasks(flightId: string, keys?: string[]): Promise<void> {
  warnOf((await mutate(LaunchTasks, { flightId, keys })).launchTasks);
}

export function Milestones({ flight, plan }: { flight: Flight; plan: Plan }) {
  return plan.milestones.map(({ key, title, description, state }) => (
    <div key={key}>
      <div className="row wrap">
        <h3>{visible(title)}</h3>
        <State value={state} />
        <span className="faint clip grow">{visible(description)}</span>
        <EditTask flightId={flight.id} milestoneKey={key} />
      </div>
      <ul className="list">
        {plan.tasks
          .filter((task) => task.milestoneKey === key)
          .map((task) => (
            <TaskRow key={task.key} flight={flight} task={task} />
          ))}
      </ul>
    </div>
  ));
}

function TaskRow({ flight, task }: { flight: Flight; task: Task }) {
  const { key, state, dependsOn } = task;
  return (
    <li className="row wrap">
      <span className="id">{visible(key)}</span>
      <span className="clip grow" title={task.description}>
        {visible(task.title)} {dependsOn.length > 0 && <small>after {visible(dependsOn.join(', '))}</small>}
      </span>
      {flight.attempts
        .filter(({ id }) => task.attemptIds.includes(id))
        .map(({ shortId }) => (
          <Link key={shortId} className="id" to={`/attempts/${shortId}`}>
            {shortId}
          </Link>
        ))}
      <small className="clip agent">
        {words(task.role)} · {visible(task.agent ?? 'no agent')}
      </small>
      <State value={state} />
      {flight.integration && (state === 'READY' || state === 'FAILED') && (
        <Action label={`Launch ${key}`} icon={<Play />} run={() => launchTasks(flight.id, [key])} />
      )}
      <EditTask flightId={flight.id} milestoneKey={task.milestoneKey} task={task} />
      <Action
        label={`Remove ${key}`}
        icon={<Trash2 />}
        tone="danger"
        run={() => act('removeTask', { flightId: flight.id, key })}
      >
        <p>“{visible(task.title)}” is taken out of the plan. The log keeps it.</p>
      </Action>
    </li>
  );
}

function EditTask({ flightId, milestoneKey, task }: { flightId: string; milestoneKey: string; task?: Task }) {
  const save = (form: Form) =>
    act('setTask', {
      flightId,
      milestoneKey,
      key: form.text('key'),
      title: form.text('title'),
      description: form.text('description'),
      agent: form.optional('agent'),
      role: form.choice('role', ROLES),
      dependsOn: form.commas('dependsOn'),
      ownedPaths: form.lines('ownedPaths'),
    });
  return (
    <Action
      label={task ? `Edit ${task.key}` : 'Add a task'}
      icon={task && <Pencil />}
      tone="plain"
      confirm="Save"
      run={save}
    >
      <div className="columns">
        <Field name="title" label="Title" required defaultValue={task?.title} />
        <Field name="key" label="Key" required readOnly={!!task} defaultValue={task?.key} />
      </div>
      <Area
        name="description"
        label="What its agent is told"
        rows={5}
        defaultValue={task?.description}
        hint="An attempt that is at work keeps what it was told."
      />
      <div className="columns">
        <AgentField optional={task?.agent ? `Now ${task.agent}.` : 'It cannot be launched without one.'} />
        <Select name="role" label="Role" options={ROLES} defaultValue={task?.role} />
      </div>
      <Field
        name="dependsOn"
        label="After"
        hint="Keys, with commas between them."
        defaultValue={task?.dependsOn.join(', ')}
      />
      <Area
        name="ownedPaths"
        label="Paths that it owns"
        rows={2}
        className="code"
        hint="One a line."
        defaultValue={task?.ownedPaths.join('\n')}
      />
    </Action>
  );
}
