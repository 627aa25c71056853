// The tests that tell a Flight's results apart, against its attempts, and what its judge has said.

import { Link } from 'react-router';
import { graphql, type ResultOf } from '../api/graphql';
import { State } from '../ui/Badge';
import { visible } from '../ui/format';
import { Table } from '../ui/Panel';

export const TableFields = graphql(`fragment TableFields on Standing {
  attempt { shortId } testCells { name author outcome } judgement { reason conversationId }
}`);

export function TestTable({ ranking }: { ranking: ResultOf<typeof TableFields>[] }) {
  const rows = ranking[0]?.testCells ?? [];
  const judgement = ranking.find((standing) => standing.judgement)?.judgement;
  return (
    <>
      {rows.length > 0 && (
        <Table label="Tests against attempts" headings={['Test', 'From', ...ranking.map((it) => it.attempt.shortId)]}>
          {rows.map(({ name, author }, index) => (
            <tr key={index}>
              <td>
                <code>{visible(name)}</code>
              </td>
              <td>{author ?? 'The base'}</td>
              {ranking.map(({ attempt, testCells }) => (
                <td key={attempt.shortId}>
                  <State value={testCells[index]?.outcome ?? 'NOT_RUN'} />
                </td>
              ))}
            </tr>
          ))}
        </Table>
      )}
      {judgement && (
        <p>
          <b>The judge:</b> {visible(judgement.reason)}{' '}
          {judgement.conversationId && <Link to={`/conversations/${judgement.conversationId}`}>Its transcript</Link>}
        </p>
      )}
    </>
  );
}
