// The launch dialog: for a new Flight, for more attempts at one, or for an issue.

import { Plus, X } from 'lucide-react';
import { useId, useState } from 'react';
import { useNavigate } from 'react-router';
import { act, mutate, Refusal } from '../api/client';
import { graphql } from '../api/graphql';
import { Familiar } from '../memory/Familiar';
import { SupervisionFields, supervisionOf } from '../plan/policy';
import { PRIORITIES } from '../ui/Badge';
import { FormDialog } from '../ui/Dialog';
import { Area, Field, Select, Suggestions } from '../ui/fields';
import { type Form, ifAny, useDraft } from '../ui/form';
import { counted, visible } from '../ui/format';
import { warnOf } from '../ui/toast';
import {
  AGENT_FORMS,
  ConductFields,
  conductOf,
  HostField,
  keepProject,
  ProjectField,
  useAgents,
  useAgentsAndModels,
} from './choices';

const Launched = graphql(`fragment Launched on LaunchPayload { flight { shortId } warnings }`);
const New = graphql(`mutation New($input: LaunchFlightInput!) { launchFlight(input: $input) { ...Launched } }`, [
  Launched,
]);
const Again = graphql(
  `mutation Again($input: LaunchAttemptsInput!) { launchAttempts(input: $input) { ...Launched } }`,
  [Launched],
);
const FromIssue = graphql(
  `mutation FromIssue($input: LaunchIssueInput!) { launchIssue(input: $input) { ...Launched } }`,
  [Launched],
);
const Draft = graphql(`mutation Draft($input: CreateFlightInput!) { createFlight(input: $input) { flight { id } } }`);

export const StartPlanning = graphql(`
  mutation StartPlanning($input: StartPlanningInput!) { startPlanning(input: $input) { flight { shortId } warnings } }
`);

interface LaunchProps {
  flight?: { id: string; title: string };
  issue?: { id: string; ticket: string };
}

const TITLE_LENGTH = 60;

function termsOf(form: Form) {
  return {
    agents: form.all('agent'),
    baseBranch: form.optional('baseBranch'),
    host: form.optional('host'),
    checks: ifAny(form.lines('checks')),
    hiddenTests: form.optional('hiddenTests'),
    judge: form.optional('judge'),
    reviewers: ifAny(form.lines('reviewers')),
    criteria: ifAny(form.lines('criteria')),
    supervision: supervisionOf(form),
    publish: form.optional('publish') === undefined ? undefined : form.text('publish') === 'yes',
    ...conductOf(form),
  };
}

/** What is filled in, and only an attempt could use. */
function beyondPlanning(form: Form): string[] {
  const { agents, host, checks, reviewers, criteria, supervision, publish, profile, ...more } = termsOf(form);
  const given = {
    'a second agent': agents[1],
    'a host': host,
    'a profile': profile,
    'pull requests': publish,
    supervision: supervision?.mode !== 'ASSISTED',
    checks,
    reviewers,
    criteria,
    permissions: more.permissions,
    'hidden tests': more.hiddenTests,
    'a judge': more.judge,
  };
  return Object.entries(given).flatMap(([name, value]) => (value ? name : []));
}

export function Launch({ flight, issue }: LaunchProps) {
  const navigate = useNavigate();
  const [prompt, setPrompt] = useDraft(`launch.${flight?.id ?? issue?.id ?? 'new'}`);
  const [agents, setAgents] = useState(['']);

  const factsOf = (form: Form) => ({
    projectPath: form.text('projectPath'),
    priority: form.choice('priority', PRIORITIES),
  });
  const launch = async (form: Form) => {
    const [terms, said, flightId] = [termsOf(form), form.optional('prompt'), flight?.id];
    if (issue) return (await mutate(FromIssue, { ...terms, issueId: issue.id, note: said })).launchIssue;
    if (flightId) return (await mutate(Again, { ...terms, flightId, prompt: said })).launchAttempts;
    return (await mutate(New, { ...terms, ...factsOf(form), prompt, title: form.optional('title') })).launchFlight;
  };
  const plan = async (form: Form) => {
    const unused = beyondPlanning(form);
    if (unused.length) {
      const hint = 'clear that, and give it when you launch the plan.';
      throw new Refusal('INVALID_INPUT', `a planner has no use for ${unused.join(', ')}`, hint);
    }
    const title = form.optional('title') ?? [...prompt.trim().replace(/\n[^]*/, '')].slice(0, TITLE_LENGTH).join('');
    const flightId = (await mutate(Draft, { ...factsOf(form), title, objective: prompt })).createFlight.flight.id;
    const planner = { flightId, agent: form.text('agent'), baseBranch: form.optional('baseBranch') };
    try {
      return (await mutate(StartPlanning, planner)).startPlanning;
    } catch (refusal) {
      // The next try may be about another project, so it starts afresh.
      await act('deleteFlight', { flightId });
      throw refusal;
    }
  };
  const run = async (form: Form) => {
    const started = await (form.flag('plan') ? plan : launch)(form);
    warnOf(started);
    setPrompt('');
    keepProject(form);
    await navigate(`/flights/${started.flight.shortId}${form.flag('plan') ? '/plan' : ''}`);
  };

  const isNew = !flight && !issue;
  const footer = (
    <>
      {isNew && (
        <button name="plan" value="yes" title="The first agent reads the project, and works out a plan with you">
          Plan first
        </button>
      )}
      <small className="grow">Each agent works in a git worktree of its own. Ctrl+Enter launches.</small>
    </>
  );
  return (
    <FormDialog
      title={isNew ? 'Launch a Flight' : `Launch: ${visible(flight?.title ?? issue?.ticket ?? '')}`}
      confirm={`Launch ${counted(agents.length, 'agent')}`}
      size="wide"
      footer={footer}
      run={run}
    >
      <Area
        name="prompt"
        label={issue ? 'Note' : 'Prompt'}
        hint={flight ? "The default is the Flight's objective." : issue && 'The agents get the issue, and this.'}
        required={isNew}
        rows={4}
        value={prompt}
        onChange={(event) => setPrompt(event.target.value)}
      />
      {isNew && <Familiar />}
      <div className="columns">
        {isNew && <ProjectField />}
        <Field name="baseBranch" label="Base branch" placeholder="The one that is checked out" />
        <HostField places />
      </div>
      <Agents agents={agents} setAgents={setAgents} />
      <Area
        name="checks"
        label="Checks"
        rows={2}
        className="code"
        hint="Shell lines that each result must pass, besides those of flightdeck.toml."
      />
      <ConductFields />
      <details>
        <summary>Review, supervision and more</summary>
        <div className="stack">
          <div className="columns">
            <Area
              name="reviewers"
              label="Reviewers"
              rows={2}
              hint="One agent a line. Each must pass a result, at a cost, before it can be accepted."
            />
            <Area name="criteria" label="Their criteria" rows={2} hint="One a line." />
          </div>
          <div className="columns">
            <Field
              name="judge"
              label="Judge"
              className="code"
              hint="An agent that decides, at a cost, when running the tests does not."
            />
            <Field
              name="hiddenTests"
              label="Hidden tests"
              className="code"
              hint="A folder on the server, laid out as the repository is. No agent can read it."
            />
          </div>
          <SupervisionFields none={isNew ? undefined : 'As it is'} />
          <div className="columns">
            <Select
              name="publish"
              label="Draft pull requests"
              options={{ yes: 'One for each result', no: 'None' }}
              none={isNew ? 'As the forge says' : 'As it is'}
            />
            {isNew && <Field name="title" label="Title" placeholder="The start of the prompt" />}
            {isNew && <Select name="priority" label="Priority" options={PRIORITIES} defaultValue="MEDIUM" />}
          </div>
        </div>
      </details>
    </FormDialog>
  );
}

function Agents({ agents, setAgents }: { agents: string[]; setAgents: (agents: string[]) => void }) {
  const [known, list] = [useAgents(), useId()];
  const add = (agent: string) => setAgents([...agents.filter((given) => given || !agent), agent]);
  return (
    <fieldset className="stack tight">
      <legend>Agents</legend>
      {agents.map((agent, index) => (
        <div key={index} className="row">
          <input
            name="agent"
            className="grow code"
            aria-label={`Agent ${index + 1}`}
            placeholder={AGENT_FORMS}
            autoComplete="off"
            spellCheck={false}
            required
            list={list}
            value={agent}
            onChange={(event) => setAgents(agents.with(index, event.target.value))}
          />
          {agents.length > 1 && (
            <button
              type="button"
              className="plain icon"
              aria-label={`Remove agent ${index + 1}`}
              onClick={() => setAgents(agents.toSpliced(index, 1))}
            >
              <X />
            </button>
          )}
        </div>
      ))}
      <Suggestions id={list} values={useAgentsAndModels()} />
      <div className="row wrap">
        {[...known, ''].map((agent) => (
          <button key={agent} type="button" className="chip" onClick={() => add(agent)}>
            <Plus /> {agent.replace(/:$/, '') || 'Another'}
          </button>
        ))}
      </div>
    </fieldset>
  );
}
