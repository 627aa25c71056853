import { ofKind } from '../api/changes';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { dollars, duration, percent, visible } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';

const Records = graphql(`
  query TrackRecord($project: String!) {
    trackRecord(project: $project) {
      agent model attempts decided accepted acceptedShare costPerLandedUsd pricedAttempts pricedLandings
      medianSeconds timedAttempts
    }
  }
`);

const HEADINGS = ['Agent', 'Model', '#Attempts', '#Accepted', '#Cost per landed', '#Median time'];

export function TrackRecord({ project }: { project: string }) {
  return (
    <Panel title="Track record">
      <Loaded read={useRead(Records, { project }, { when: ofKind('attempt', 'worktree') })} what="the track record">
        {({ trackRecord }) =>
          trackRecord.length ? (
            <Table label="Track record" headings={HEADINGS}>
              {trackRecord.map((it) => (
                <tr key={`${it.agent} ${it.model}`}>
                  <td>{visible(it.agent)}</td>
                  <td>{visible(it.model ?? '')}</td>
                  <td className="number">{it.attempts}</td>
                  <Figure value={it.acceptedShare} as={percent} sample={`${it.accepted} of ${it.decided}`} />
                  <Figure
                    value={it.costPerLandedUsd}
                    as={dollars}
                    sample={`${it.pricedLandings} of ${it.pricedAttempts}`}
                  />
                  <Figure value={it.medianSeconds} as={(it) => duration(it * 1000)} sample={`of ${it.timedAttempts}`} />
                </tr>
              ))}
            </Table>
          ) : (
            <Empty title="No attempts yet">Launch a Flight in this project.</Empty>
          )
        }
      </Loaded>
      <small>Over the last 1,000 attempts. Agents are seldom given the same tasks, so compare with care.</small>
    </Panel>
  );
}

function Figure<Value>({ value, as, sample }: { value: Value | null; as: (value: Value) => string; sample: string }) {
  if (value === null) return <td className="number faint">–</td>;
  return (
    <td className="number">
      {as(value)} <small>({sample})</small>
    </td>
  );
}
