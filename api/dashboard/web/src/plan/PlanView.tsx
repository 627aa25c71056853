// How a Flight's work is organised: its plan, its supervision, its inbox and what has happened.

import { Link } from 'react-router';
import { act, mutate } from '../api/client';
import { graphql } from '../api/graphql';
import { Land, LandingState } from '../attempt/landing';
import { OpenPullRequest, PullRequest } from '../attempt/PullRequest';
import { AttentionStrip } from '../attention/AttentionPage';
import { AgentField } from '../flight/choices';
import type { Flight } from '../flight/flight';
import { StartPlanning } from '../flight/Launch';
import { Action, Menu } from '../ui/Action';
import { State } from '../ui/Badge';
import { Area, Field } from '../ui/fields';
import { type Form, ifAny } from '../ui/form';
import { counted, visible } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Trouble } from '../ui/states';
import { toast, warnOf } from '../ui/toast';
import { Graph } from './Graph';
import { Inbox } from './Inbox';
import { Mirror } from './Mirror';
import { Planner } from './Planner';
import { Supervision } from './Supervision';
import { launchTasks, Milestones } from './Tasks';
import { Timeline } from './Timeline';

const Apply = graphql(`mutation Apply($input: ApplyPlanInput!) { applyPlan(input: $input) { repairTurn } }`);
const Cooperate = graphql(
  `mutation Cooperate($input: EnableCooperationInput!) { enableCooperation(input: $input) { warnings } }`,
);

interface Props {
  flight: Flight;
}

export function PlanView({ flight }: Props) {
  const { plan, integration } = flight;
  const size = plan && (
    <span className="faint">
      {counted(plan.milestones.length, 'milestone')}, {counted(plan.tasks.length, 'task')}
    </span>
  );
  return (
    <>
      <AttentionStrip flightId={flight.id} />
      <Panel title="Plan" state={size} actions={<PlanActions flight={flight} />}>
        {integration && <Integration flight={flight} />}
        {plan ? (
          <>
            {plan.flaws.map((flaw) => (
              <Trouble key={flaw.message} problem={flaw} tone="warn" />
            ))}
            <Graph tasks={plan.tasks} />
            <Milestones flight={flight} plan={plan} />
          </>
        ) : flight.plannerId ? (
          <Planner key={flight.plannerId} id={flight.plannerId} />
        ) : (
          <p className="faint">There is no plan. An agent can read the project and work one out with you.</p>
        )}
      </Panel>
      <div className="halves">
        <div className="stack">
          <Supervision flight={flight} />
          <Inbox flight={flight} />
          <Mirror flight={flight} />
        </div>
        <Timeline id={flight.id} />
      </div>
    </>
  );
}

function PlanActions({ flight: { id: flightId, plan, plannerId, integration, attempts } }: Props) {
  const start = async (form: Form) =>
    warnOf(
      (await mutate(StartPlanning, { flightId, agent: form.text('agent'), text: form.optional('text') })).startPlanning,
    );
  const apply = async (form: Form) => {
    const { repairTurn } = (await mutate(Apply, { flightId, text: form.optional('text') })).applyPlan;
    if (repairTurn)
      toast(
        {
          message: 'the plan could not be read, so the planner is repairing it',
          hint: 'apply it again when that turn has ended.',
        },
        'warn',
      );
  };
  const cooperate = async (form: Form) => {
    const standards = {
      checks: ifAny(form.lines('checks')),
      reviewers: ifAny(form.lines('reviewers')),
      criteria: ifAny(form.lines('criteria')),
    };
    warnOf(
      (await mutate(Cooperate, { flightId, baseBranch: form.optional('baseBranch'), ...standards })).enableCooperation,
    );
  };
  const planWith = (
    <Action label={plannerId ? 'Plan with another agent' : 'Plan with an agent'} confirm="Start planning" run={start}>
      <p>It can only read the project. Nothing is launched until you apply its plan.</p>
      <AgentField />
      <Area name="text" label="Note" hint="Optional. It gets the objective first." />
    </Action>
  );
  return (
    <>
      {plannerId && (
        <Link className="button" to={`/conversations/${plannerId}`}>
          Open the planner
        </Link>
      )}
      {plannerId && (
        <Action label="Apply its latest plan" run={apply}>
          {plan && <p>It replaces the present milestones and tasks.</p>}
        </Action>
      )}
      {!plannerId && !plan && planWith}
      {plan && !integration && !attempts.length && (
        <Action label="Carry it out task by task" tone="primary" confirm="Make it cooperative" run={cooperate}>
          <p>
            Each task gets an attempt of its own. What you accept is merged into an integration branch, which lands as
            one commit.
          </p>
          <Field name="baseBranch" label="Base branch" placeholder="The one that is checked out" />
          <Area name="checks" label="Checks" rows={2} className="code" hint="One shell line each." />
          <div className="columns">
            <Area name="reviewers" label="Reviewers" rows={2} hint="One agent a line." />
            <Area name="criteria" label="Their criteria" rows={2} hint="One a line." />
          </div>
        </Action>
      )}
      <Menu label="More actions for the plan">
        {(plannerId || plan) && planWith}
        <Action label="Paste a plan" confirm="Apply" size="wide" run={apply}>
          <Area
            name="text"
            label="Plan"
            required
            rows={12}
            className="code"
            hint="JSON, or Markdown with a block. It replaces any present plan."
          />
        </Action>
        {plan && (
          <Action label="Assign tasks" run={(form) => act('assignTasks', { flightId, agent: form.text('agent') })}>
            <p>Every task that has no agent yet gets this one.</p>
            <AgentField />
          </Action>
        )}
      </Menu>
    </>
  );
}

function Integration({ flight: { id: flightId, shortId, integration, plan, pullRequest } }: Props) {
  if (!integration) return null;
  const { state, branch, baseBranch, landing } = integration;
  const ready = plan?.tasks.filter((task) => task.state === 'READY').length ?? 0;
  const mayLand = state === 'READY' || (state === 'NEEDS_ATTENTION' && landing?.state === 'FAILED');
  return (
    <>
      <div className="row wrap">
        <State of="Integration" value={state} />
        <code className="faint clip grow">
          {visible(branch)} → {visible(baseBranch)}
        </code>
        {ready > 0 && (
          <Action label={`Launch ${counted(ready, 'ready task')}`} tone="primary" run={() => launchTasks(flightId)} />
        )}
        {mayLand && !pullRequest && <OpenPullRequest subject={shortId} base={baseBranch} />}
        {mayLand && (
          <Land
            subject={shortId}
            base={baseBranch}
            landing={landing}
            run={(terms) => act('landFlight', { flightId, ...terms })}
          />
        )}
      </div>
      <LandingState subject={shortId} landing={landing} base={baseBranch} />
      <PullRequest pull={pullRequest} />
    </>
  );
}
