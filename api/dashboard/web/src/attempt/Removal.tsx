// What closing an attempt would take away, from a look at its worktree.

import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { counted, visible } from '../ui/format';
import { Loaded, Trouble } from '../ui/states';

export const RemovalFields = graphql(
  `fragment RemovalFields on RemovalPreview {
    attempt { shortId } willBeCancelled worktreePath unlandedWork uncommittedCount ignoredFiles ignoredCount
    keptBecause { ...ProblemFields }
  }`,
  [ProblemFields],
);

const Removal = graphql(`query Removal($id: ID!) { attempt(id: $id) { removalPreview { ...RemovalFields } } }`, [
  RemovalFields,
]);

const NAMED_FILES = 5;

export function Consequences({ removal }: { removal: ResultOf<typeof RemovalFields> }) {
  const { willBeCancelled, worktreePath, uncommittedCount, ignoredFiles, ignoredCount } = removal;
  const ignored = ignoredFiles.slice(0, NAMED_FILES).join(', ') + (ignoredCount > NAMED_FILES ? ', …' : '');
  return (
    <>
      <ul className="consequences">
        {willBeCancelled && <li>Its agent is stopped.</li>}
        {worktreePath && <li>Its worktree is saved in a snapshot, and then removed.</li>}
        {worktreePath && uncommittedCount > 0 && (
          <li>The snapshot includes {counted(uncommittedCount, 'uncommitted file')}.</li>
        )}
        {worktreePath && ignoredCount > 0 && (
          <li className="warn">
            It has {counted(ignoredCount, 'ignored path')} too large to keep, which will be gone for good:{' '}
            {visible(ignored)}
          </li>
        )}
        <li>
          {removal.unlandedWork ? 'Its work can be restored at any time.' : 'It has no work that is not on its base.'}
        </li>
      </ul>
      <Trouble problem={removal.keptBecause} tone="warn" />
    </>
  );
}

export function RemovalOf({ id }: { id: string }) {
  return (
    <Loaded read={useRead(Removal, { id })} what="what its worktree holds">
      {({ attempt }) => attempt && <Consequences removal={attempt.removalPreview} />}
    </Loaded>
  );
}
