// What speaks against a result although its checks may pass.

import { graphql, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Loaded, Trouble } from '../ui/states';

export const DoubtFields = graphql(`fragment DoubtFields on Standing { tests changedTests flagged conflicts }`);

const Standings = graphql(
  `query Doubts($id: ID!, $taskKey: String) {
  flight(id: $id) { ranking(taskKey: $taskKey) { attempt { id } ...DoubtFields } }
}`,
  [DoubtFields],
);

export function Doubts({
  standing: { tests, changedTests, flagged, conflicts },
}: {
  standing: ResultOf<typeof DoubtFields>;
}) {
  const doubt = {
    message: `it ${tests === 'WEAKENED' ? 'weakens' : 'changes'} the tests that judge it, so its checks are in doubt`,
    hint: changedTests.length ? `read \`${changedTests.join('`, `')}\`.` : undefined,
  };
  const conflict = {
    message: `it conflicts with its base in ${conflicts?.join(', ')}`,
    hint: 'update it from its base.',
  };
  return (
    <>
      {flagged && <Trouble problem={doubt} tone="warn" />}
      {!!conflicts?.length && <Trouble problem={conflict} tone="warn" />}
    </>
  );
}

export function DoubtsAbout({ id, flightId, taskKey }: { id: string; flightId: string; taskKey: string | null }) {
  return (
    <Loaded read={useRead(Standings, { id: flightId, taskKey })} what="its evidence">
      {({ flight }) => {
        const standing = flight?.ranking.find(({ attempt }) => attempt.id === id);
        return standing && <Doubts standing={standing} />;
      }}
    </Loaded>
  );
}
