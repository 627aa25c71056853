import { isLive } from '../attempt/attempt';
import { compact, dollars } from '../ui/format';
import { Figures } from '../ui/Panel';
import { Ago } from '../ui/Time';
import type { Flight } from './flight';

export function Stats({ flight }: { flight: Flight }) {
  const { attempts, plan, attemptsWithUnknownCost: unknown, openPermissionRequests: approvals } = flight;
  const isAllUnknown = unknown > 0 && Number(flight.costUsd) === 0;
  const live = attempts.filter(isLive).length;
  const figures = {
    Cost: isAllUnknown ? (
      'Unknown'
    ) : (
      <>
        {dollars(flight.costUsd)} {unknown > 0 && <small>+ {unknown} unknown</small>}
      </>
    ),
    Tokens: compact(flight.inputTokens, flight.outputTokens),
    Tasks: plan ? `${plan.tasks.filter(({ closed }) => closed).length}/${plan.tasks.length}` : '–',
    Approvals: <span className={approvals ? 'warn' : undefined}>{approvals}</span>,
    Attempts: (
      <>
        {attempts.length} {live > 0 && <small className="busy">{live} live</small>}
      </>
    ),
    Updated: <Ago at={flight.updatedAt} />,
  };
  return <Figures figures={figures} />;
}
