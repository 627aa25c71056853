// What was spent, against the caps.

import { useState } from 'react';
import { Link } from 'react-router';
import { ofKind } from '../api/changes';
import { graphql, type Named } from '../api/graphql';
import { useRead } from '../api/hooks';
import { routeOf } from '../shell/Go';
import { Options } from '../ui/fields';
import { compact, dollars, visible, words } from '../ui/format';
import { Figures, Panel, Table } from '../ui/Panel';
import { Loaded, More } from '../ui/states';
import { useNow } from '../ui/Time';
import { CapFields, Caps } from './Caps';
import { DailyChart, daysFrom, MonthChart } from './charts';

const CostFields = graphql(
  `fragment CostFields on CostRow { key name costUsd isEstimate inputTokens outputTokens unpricedTokens }`,
);

const Spending = graphql(
  `query Spending($from: String!, $month: String!, $by: CostGrouping!) {
    days: costs(by: DAY, filter: { from: $from }) { ...CostFields }
    month: costs(by: DAY, filter: { from: $month }) { ...CostFields }
    rows: costs(by: $by, filter: { from: $from }) { ...CostFields }
    budget { caps { ...CapFields } }
  }`,
  [CostFields, CapFields],
);

const GROUPINGS: Named<'CostGrouping'>[] = ['FLIGHT', 'AGENT', 'MODEL', 'PROVIDER', 'PROJECT', 'ATTEMPT'];
const SPANS = { 7: 'The last 7 days', 30: 'The last 30 days', 90: 'The last 90 days' };
const DAY_MS = 86_400_000;
const ROWS_AT_A_TIME = 25;

export function CostsPage() {
  const [span, setSpan] = useState(30);
  const [by, setBy] = useState<Named<'CostGrouping'>>('FLIGHT');
  const [shown, setShown] = useState(ROWS_AT_A_TIME);
  const now = useNow();
  const [today, from] = [now, now - (span - 1) * DAY_MS].map((time) => new Date(time).toISOString().slice(0, 10)) as [
    string,
    string,
  ];
  const month = `${today.slice(0, 8)}01`;
  const read = useRead(
    Spending,
    { from, month, by },
    { when: (change) => /^conversation\.(usage|turn)_/.test(change.type) || ofKind('budget')(change), steady: true },
  );
  return (
    <div className="page scroll">
      <header className="row wrap">
        <h1 className="grow">Costs</h1>
        <select aria-label="Period" value={span} onChange={({ target }) => setSpan(Number(target.value))}>
          <Options options={SPANS} />
        </select>
      </header>
      <Loaded read={read} what="the costs">
        {({ days, month: thisMonth, rows, budget: { caps } }) => {
          const sum = (rows: typeof days) => rows.reduce((sum, { costUsd }) => sum + Number(costUsd), 0);
          const limit = (name: string) =>
            caps.filter((cap) => cap.name === name).map(({ limitUsd }) => Number(limitUsd))[0];
          const costliest = rows.toSorted((a, b) => Number(b.costUsd) - Number(a.costUsd));
          const grouping = (
            <select
              aria-label="Sum by"
              value={by}
              onChange={({ target }) => setBy(GROUPINGS[target.selectedIndex] ?? by)}
            >
              <Options options={GROUPINGS} />
            </select>
          );
          return (
            <>
              <Figures
                figures={{
                  'Today, in UTC': dollars(sum(days.filter(({ key }) => key === today))),
                  'This month': dollars(sum(thisMonth)),
                  [`${span} days`]: dollars(sum(days)),
                  Tokens: compact(...days.flatMap((day) => [day.inputTokens, day.outputTokens])),
                  'Tokens with no price': compact(...days.map((day) => day.unpricedTokens)),
                }}
              />
              <div className="halves">
                <Panel title="Each day">
                  <DailyChart days={daysFrom(from, today, days)} cap={limit('daily')} />
                </Panel>
                <Panel title="This month so far">
                  <MonthChart days={daysFrom(month, today, thisMonth)} cap={limit('monthly')} />
                </Panel>
              </div>
              <Caps caps={caps} />
              <Panel title="Where it went" actions={grouping}>
                {rows.length ? (
                  <Table label="Costs" headings={[words(by), '#Input', '#Output', '#Cost']}>
                    {costliest.slice(0, shown).map(({ key, name, costUsd, isEstimate, inputTokens, outputTokens }) => (
                      <tr key={key}>
                        <td>
                          {/^(flt|att|cnv)_/.test(key) ? (
                            <Link to={routeOf(key)}>{visible(name)}</Link>
                          ) : (
                            visible(name) || 'None'
                          )}
                        </td>
                        <td className="number">{compact(inputTokens)}</td>
                        <td className="number">{compact(outputTokens)}</td>
                        <td className="number" title={isEstimate ? 'Some of it is an estimate' : undefined}>
                          {isEstimate && '≈'}
                          {dollars(costUsd)}
                        </td>
                      </tr>
                    ))}
                  </Table>
                ) : (
                  <p className="faint">
                    No agent has reported any use in this period. A <code>cmd:</code> agent never does.
                  </p>
                )}
                <More
                  pages={{ more: rows.length > shown ? () => setShown(shown * 2) : undefined, isFetching: false }}
                />
              </Panel>
            </>
          );
        }}
      </Loaded>
    </div>
  );
}
