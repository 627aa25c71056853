import { act, mutate } from '../api/client';
import { graphql } from '../api/graphql';
import type { Flight } from '../flight/flight';
import { Action } from '../ui/Action';
import { Badge, State } from '../ui/Badge';
import type { Form } from '../ui/form';
import { dollars, duration, timeOfDay, visible, words } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Trouble } from '../ui/states';
import { warnOf } from '../ui/toast';
import { SupervisionFields, supervisionOf } from './policy';

const Supervise = graphql(
  `mutation Supervise($input: SuperviseFlightInput!) { superviseFlight(input: $input) { warnings } }`,
);

export function Supervision({ flight: { id: flightId, supervision } }: { flight: Flight }) {
  const { mode, state, policy, actions } = supervision;
  const change = async (form: Form) =>
    warnOf((await mutate(Supervise, { flightId, supervision: supervisionOf(form) ?? { mode } })).superviseFlight);
  const controls = (
    <>
      {policy && ['PAUSED', 'STOPPED', 'NEEDS_ATTENTION'].includes(state) && (
        <Action label="Play" run={() => act('playSupervision', { flightId })} />
      )}
      {state === 'RUNNING' && <Action label="Pause" run={() => act('pauseSupervision', { flightId })} />}
      {(state === 'RUNNING' || state === 'PAUSED') && (
        <Action label="Stop" tone="danger" title="Stop the policy?" run={() => act('stopSupervision', { flightId })}>
          <p>Every turn and review in this Flight is ended. Their work is saved, and Play takes it up again.</p>
        </Action>
      )}
      <Action label="Change" title="Change the supervision" size="wide" run={change}>
        <SupervisionFields now={supervision} />
        <p>A policy starts to run at once. What has been used of each bound still counts.</p>
      </Action>
    </>
  );
  return (
    <Panel
      title="Supervision"
      state={
        <>
          <Badge>{words(mode)}</Badge>
          {policy && <State value={state} />}
        </>
      }
      actions={controls}
    >
      {policy ? (
        <Figures
          figures={{
            'Cost left': dollars(supervision.costLeftUsd),
            'Time left': duration((supervision.secondsLeft ?? 0) * 1000),
            'Retries each': policy.maxRetriesPerTask,
            'At work': `${supervision.busyAgents}/${policy.maxConcurrentAgents}`,
          }}
        />
      ) : (
        <p className="faint">Flightdeck checks, reviews and advises. You launch, retry, accept and land.</p>
      )}
      <Trouble problem={supervision.hardStop} tone="warn" />
      {supervision.pausedByRestart && (
        <p className="warn">The server restarted, which paused it. Play lets it go on.</p>
      )}
      {actions.length > 0 && (
        <ol className="log" aria-label="Its latest actions">
          {actions.toReversed().map(({ kind, reason, failed, at }, index) => (
            <li key={index} className={failed ? 'bad' : undefined}>
              <time dateTime={at}>{timeOfDay(at)}</time>
              <span>
                <b>{words(kind)}</b> {visible(reason)}
              </span>
            </li>
          ))}
        </ol>
      )}
    </Panel>
  );
}
