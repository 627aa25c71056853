// Putting issues on the board, and the fields that editing one shares with that.

import { act, mutate } from '../api/client';
import { graphql, type Named } from '../api/graphql';
import { ForgeField, ProjectField } from '../flight/choices';
import { Action } from '../ui/Action';
import { PRIORITIES } from '../ui/Badge';
import { Area, Check, Field, Select } from '../ui/fields';
import { type Form, ifAny } from '../ui/form';
import { counted } from '../ui/format';
import { toast } from '../ui/toast';

const Import = graphql(
  `mutation Import($input: ImportIssuesInput!) { importIssues(input: $input) { issues { id } skipped remaining } }`,
);

const STATUSES: Named<'IssueStatus'>[] = [
  'BACKLOG',
  'UP_NEXT',
  'TODO',
  'IN_PROGRESS',
  'BLOCKED',
  'NEEDS_HUMAN',
  'IN_REVIEW',
  'QA',
  'DONE',
];

interface Written {
  title: string;
  description: string;
  status: string;
  priority: string;
  labels: string[];
  epic: string | null;
  owner: string | null;
}

export function IssueFields({ issue }: { issue?: Written }) {
  return (
    <>
      <Field name="title" label="Title" required spellCheck defaultValue={issue?.title} />
      <Area name="description" label="Description" rows={5} defaultValue={issue?.description} hint="Markdown." />
      <div className="columns small">
        <Select name="status" label="Status" options={STATUSES} defaultValue={issue?.status} />
        <Select name="priority" label="Priority" options={PRIORITIES} defaultValue={issue?.priority ?? 'MEDIUM'} />
        <Field name="owner" label="Owner" defaultValue={issue?.owner ?? ''} />
        <Field name="epic" label="Epic" defaultValue={issue?.epic ?? ''} />
      </div>
      <div className="columns">
        <Field
          name="labels"
          label="Labels"
          placeholder="With commas between them"
          defaultValue={issue?.labels.join(', ')}
        />
        <Field
          name="blockers"
          label={issue ? 'Also waits for' : 'Waits for'}
          placeholder="Tickets, with commas between them"
        />
      </div>
      <div className="columns">
        <Area name="criteria" label={issue ? 'More criteria' : 'Criteria'} rows={2} hint="One a line." />
        <Area name="steps" label={issue ? 'More steps' : 'Steps'} rows={2} hint="One a line." />
      </div>
    </>
  );
}

/** The fields that a new issue and an edit take in the same form. */
export function plainFieldsOf(form: Form) {
  return {
    title: form.text('title'),
    description: form.text('description'),
    status: form.choice('status', STATUSES),
    priority: form.choice('priority', PRIORITIES),
  };
}

export function NewIssue({ projectPath }: { projectPath?: string }) {
  const create = (form: Form) =>
    act('createIssue', {
      ...plainFieldsOf(form),
      projectPath: form.text('projectPath'),
      epic: form.optional('epic'),
      owner: form.optional('owner'),
      labels: form.commas('labels'),
      blockedBy: form.commas('blockers'),
      criteria: form.lines('criteria'),
      steps: form.lines('steps'),
    });
  return (
    <Action label="New issue" confirm="Create" tone="primary" size="wide" run={create}>
      <IssueFields />
      <ProjectField defaultValue={projectPath} />
    </Action>
  );
}

export function ImportIssues({ projectPath }: { projectPath?: string }) {
  const run = async (form: Form) => {
    const which = { labels: ifAny(form.commas('labels')), closedToo: form.flag('closedToo') };
    const { issues, skipped, remaining } = (
      await mutate(Import, { projectPath: form.text('projectPath'), forge: form.optional('forge'), ...which })
    ).importIssues;
    const message = `${counted(issues.length, 'issue')} imported, and ${skipped} there already`;
    if (remaining || !issues.length)
      toast({ message, hint: remaining ? `import again for the other ${remaining}.` : undefined }, 'warn');
  };
  return (
    <Action label="Import" title="Import issues from a forge" run={run}>
      <p>Open issues are copied to the board, one way. None is copied twice.</p>
      <ProjectField defaultValue={projectPath} />
      <ForgeField />
      <Field name="labels" label="Only with these labels" placeholder="With commas between them" />
      <Check name="closedToo" label="Closed ones too" />
    </Action>
  );
}
