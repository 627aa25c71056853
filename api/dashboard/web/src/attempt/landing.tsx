// Landing and restoring, which attempts, conversations and cooperative Flights share.

import { GitMerge, LoaderCircle } from 'lucide-react';
import type { ReactNode } from 'react';
import { act } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { Action } from '../ui/Action';
import { Area, Field } from '../ui/fields';
import { type Form, useDraft } from '../ui/form';
import { shortHash, visible } from '../ui/format';
import { Disclosure, Output } from '../ui/Output';
import { Trouble } from '../ui/states';
import { toast } from '../ui/toast';

export const LandingFields = graphql(
  `fragment LandingFields on Landing {
    state commit problem { ...ProblemFields } checks { results { command outcome tail } }
  }`,
  [ProblemFields],
);

type Landing = ResultOf<typeof LandingFields>;

function failedChecks(landing: Landing | null) {
  return landing?.state === 'FAILED'
    ? (landing.checks?.results.filter(({ outcome }) => outcome !== 'PASSED') ?? [])
    : [];
}

/** Whether a reason would get past what stopped the last try. */
function mayBeOverridden(landing: Landing | null) {
  const code = landing?.problem?.code ?? '';
  return failedChecks(landing).length > 0 || ['SECRET_FOUND', 'LINK_OUTSIDE', 'UNPROVEN'].includes(code);
}

export function LandingState({ subject, landing, base }: Pick<LandProps, 'subject' | 'landing' | 'base'>) {
  if (!landing) return null;
  if (landing.state === 'PENDING')
    return (
      <p className="row busy">
        <LoaderCircle className="spin" /> Landing on {visible(base)}…
        <Action
          label="Call off"
          title={`Call off the landing of ${subject}?`}
          run={() => act('callOffLanding', { subjectId: subject })}
        >
          <p>Its checks are stopped, and the base stays as it is. You can land it again later.</p>
        </Action>
      </p>
    );
  if (landing.commit) {
    return (
      <p className="row good">
        <GitMerge />{' '}
        <span>
          Landed on {visible(base)} as <code>{shortHash(landing.commit)}</code>
        </span>
      </p>
    );
  }
  return (
    <>
      <Trouble problem={landing.problem} />
      {failedChecks(landing).map(({ command, tail }) => (
        <Disclosure key={command} summary={<code>{visible(command)}</code>}>
          <Output label="The end of its output">{tail}</Output>
        </Disclosure>
      ))}
    </>
  );
}

interface LandProps {
  subject: string;
  base: string;
  landing: Landing | null;
  run: (terms: { message?: string; overrideReason?: string }, form: Form) => Promise<unknown>;
  children?: ReactNode;
}

export function Land({ subject, base, landing, run, children }: LandProps) {
  // A landing fails after its dialog has closed, and the next try wants the same message.
  const [tried, setTried] = useDraft(`land.${subject}`);
  const land = (form: Form) => {
    setTried(form.text('message'));
    return run({ message: form.optional('message'), overrideReason: form.optional('overrideReason') }, form);
  };
  return (
    <Action label="Land" tone="primary" title={`Land ${subject} on ${visible(base)}?`} run={land}>
      <p>
        The result becomes one commit on <code>{visible(base)}</code>, with your hooks and signing. If that branch has
        moved, the checks run again first. A conflict or a failed check leaves it as it is.
      </p>
      <Area
        name="message"
        label="Commit message"
        rows={2}
        defaultValue={landing ? tried : ''}
        hint="The default is the title."
      />
      {mayBeOverridden(landing) && (
        <Field
          name="overrideReason"
          label={failedChecks(landing).length ? 'Why land although a check fails?' : 'Why land it all the same?'}
          hint="Leave it empty to try again. A reason is recorded."
        />
      )}
      {children}
    </Action>
  );
}

export function Restore({ subject, run }: { subject: string; run: (path: string) => Promise<unknown> }) {
  return (
    <Action
      label="Restore to a folder"
      confirm="Restore"
      title={`Restore ${subject}`}
      run={(form) =>
        run(form.text('path')).then(() => toast({ message: `restored ${subject} to ${form.text('path')}` }, 'warn'))
      }
    >
      <p>Its latest snapshot is written to a new folder. Nothing else changes.</p>
      <Field name="path" label="Folder" required hint="An absolute path on its host, where there is nothing yet." />
    </Action>
  );
}
