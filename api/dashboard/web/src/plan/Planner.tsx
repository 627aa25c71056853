import { isNews } from '../api/changes';
import { graphql, ProblemFields } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Request, RequestFields } from '../conversation/Request';
import { Talk } from '../conversation/Talk';
import { Tail } from '../conversation/Transcript';
import { State } from '../ui/Badge';
import { visible } from '../ui/format';
import { Trouble } from '../ui/states';

const One = graphql(
  `query Planner($id: ID!) {
    conversation(id: $id) { agent status failure { ...ProblemFields } permissionRequests { ...RequestFields } }
  }`,
  [ProblemFields, RequestFields],
);

/** The conversation in which a plan is being worked out. */
export function Planner({ id }: { id: string }) {
  const planner = useRead(One, { id }, { when: isNews }).data?.conversation;
  if (!planner) return null;
  const isRunning = planner.status === 'RUNNING';
  return (
    <article className="tile planner" aria-label="Planner">
      <header className="row">
        <strong className="clip">{visible(planner.agent)}</strong>
        <span className="faint grow">Talk the plan over, and then apply it.</span>
        <State value={planner.status} />
      </header>
      <Tail id={id} isRunning={isRunning} />
      <footer className="stack tight">
        <Trouble problem={planner.failure} />
        {planner.permissionRequests.map((request) => (
          <Request key={request.id} request={request} />
        ))}
        <Talk id={id} isRunning={isRunning} />
      </footer>
    </article>
  );
}
