// Choosing how far a Flight runs by itself.

import { useState } from 'react';
import { graphql, type Named, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Check, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { counted, dollars } from '../ui/format';
import { Loaded } from '../ui/states';

const PolicyFields = graphql(`
  fragment PolicyFields on Policy {
    maxTotalCostUsd maxDurationMinutes maxRetriesPerTask maxReviewRounds maxConcurrentAgents
    autoRecovery autoReviewRemediation autoRunTaskGraph allowDraftPrPublishing toolPosture
  }
`);

export const SupervisionState = graphql(
  `fragment SupervisionState on Supervision {
    mode state pausedByRestart costLeftUsd secondsLeft busyAgents policy { ...PolicyFields }
    hardStop { message: reason hint } actions { kind reason failed at }
  }`,
  [PolicyFields],
);

const Default = graphql(`query Default { supervisionDefault { autonomous policy { ...PolicyFields } } }`, [
  PolicyFields,
]);

type Policy = ResultOf<typeof PolicyFields>;

export const MODES: Record<Named<'SupervisionMode'>, string> = {
  ASSISTED: 'Assisted: you launch, retry and accept',
  SETTINGS_DEFAULT: "The server's default",
  YOLO: 'YOLO: it runs by itself, within bounds',
};

const BOUNDS = {
  maxDurationMinutes: 'Minutes',
  maxRetriesPerTask: 'Retries',
  maxReviewRounds: 'Review rounds',
  maxConcurrentAgents: 'Agents at once',
};

const SWITCHES = {
  autoRecovery: 'Relaunch what fails',
  autoReviewRemediation: 'Hand failed checks and findings back',
  autoRunTaskGraph: 'Launch tasks that are ready',
  allowDraftPrPublishing: 'Publish draft pull requests',
};

const keysOf = <Key extends string>(record: Record<Key, string>) => Object.keys(record) as Key[];

function inWords(policy: Policy): string {
  const bounds = `${dollars(policy.maxTotalCostUsd)}, ${counted(policy.maxDurationMinutes, 'minute')} and ${counted(policy.maxConcurrentAgents, 'agent')} at once`;
  return `It runs by itself, within ${bounds}.`;
}

interface SupervisionProps {
  /** The label for leaving it as it is, where that can be chosen. */
  none?: string;
  now?: Pick<ResultOf<typeof SupervisionState>, 'mode' | 'policy'>;
}

export function SupervisionFields({ none, now }: SupervisionProps) {
  const [mode, setMode] = useState(now?.mode ?? (none ? '' : 'ASSISTED'));
  const read = useRead(Default, {});
  const details = ({ supervisionDefault: { autonomous, policy } }: ResultOf<typeof Default>) =>
    mode === 'YOLO' ? (
      <Bounds policy={now?.policy ?? policy} />
    ) : (
      <p className="faint">{autonomous ? inWords(policy) : 'The default is to be assisted.'}</p>
    );
  return (
    <>
      <Select
        name="mode"
        label="Supervision"
        options={MODES}
        none={none}
        value={mode}
        onChange={(event) => setMode(event.target.value)}
      />
      {(mode === 'YOLO' || mode === 'SETTINGS_DEFAULT') && (
        <Loaded read={read} what="the default policy">
          {details}
        </Loaded>
      )}
    </>
  );
}

function Bounds({ policy }: { policy: Policy }) {
  return (
    <>
      <div className="columns small">
        <Field
          name="maxTotalCostUsd"
          label="Dollars"
          inputMode="decimal"
          defaultValue={Number(policy.maxTotalCostUsd)}
        />
        {keysOf(BOUNDS).map((name) => (
          <Field key={name} name={name} label={BOUNDS[name]} type="number" defaultValue={policy[name]} />
        ))}
      </div>
      <div className="columns">
        {keysOf(SWITCHES).map((name) => (
          <Check key={name} name={name} label={SWITCHES[name]} defaultChecked={policy[name]} />
        ))}
        <Check
          name="unattended"
          label="Use tools without asking"
          defaultChecked={policy.toolPosture === 'ALLOW_IN_PROJECT'}
        />
      </div>
      <small>A policy may accept what is proven. It never lands on your branch.</small>
    </>
  );
}

export function supervisionOf(form: Form): Named<'SupervisionInput'> | undefined {
  const mode = form.choice('mode', keysOf(MODES));
  if (mode !== 'YOLO') return mode && { mode };
  const policy: Named<'PolicyInput'> = {
    maxTotalCostUsd: form.optional('maxTotalCostUsd'),
    toolPosture: form.flag('unattended') ? 'ALLOW_IN_PROJECT' : 'APPROVAL_GATED',
  };
  for (const name of keysOf(BOUNDS)) policy[name] = form.number(name);
  for (const name of keysOf(SWITCHES)) policy[name] = form.flag(name);
  return { mode, policy };
}
