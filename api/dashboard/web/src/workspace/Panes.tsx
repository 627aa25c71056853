// The panes of one workspace.

import { ArrowLeftToLine, RotateCw, X } from 'lucide-react';
import { Link } from 'react-router';
import { isNews } from '../api/changes';
import { act } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Request, RequestFields } from '../conversation/Request';
import { Talk } from '../conversation/Talk';
import { Transcript } from '../conversation/Transcript';
import { FileText } from '../host/Files';
import { routeOf } from '../shell/Go';
import { Action } from '../ui/Action';
import { visible } from '../ui/format';
import { Prose } from '../ui/Prose';
import { Empty, Loaded } from '../ui/states';
import { TerminalFields, TerminalView } from './terminals';

export const WorkspaceFields = graphql(
  `fragment WorkspaceFields on Workspace {
    id shortId name folder open columns host { name }
    panes { number kind program path conversation { id shortId } terminal { ...TerminalFields } }
  }`,
  [TerminalFields],
);

export type Workspace = ResultOf<typeof WorkspaceFields>;
type Pane = Workspace['panes'][number];

const Talking = graphql(
  `query Talking($id: ID!) { conversation(id: $id) { status permissionRequests { ...RequestFields } } }`,
  [RequestFields],
);

const Files = graphql(`query PaneFile($id: ID!, $number: Int!) {
  workspace(id: $id) { pane(number: $number) { file { text cut } } }
}`);

export function Panes({ workspace }: { workspace: Workspace }) {
  const { id: workspaceId, panes, columns, open } = workspace;
  if (!panes.length) return <Empty title="No panes">Add a terminal, a conversation or a file.</Empty>;
  return (
    <div className="panes" data-columns={Math.min(columns, panes.length)}>
      {panes.map((pane, place) => (
        <section key={pane.number} className="pane" aria-label={`Pane ${pane.number}`}>
          <header className="row">
            <b className="clip grow">
              {pane.conversation ? (
                <Link to={routeOf(pane.conversation.shortId)}>{pane.conversation.shortId}</Link>
              ) : (
                visible(pane.path ?? pane.program ?? (pane.kind === 'TERMINAL' ? 'Shell' : 'A conversation'))
              )}
            </b>
            {open && (pane.terminal?.state === 'ENDED' || (pane.kind === 'CONVERSATION' && !pane.conversation)) && (
              <Action
                label="Start what has ended"
                icon={<RotateCw />}
                run={() => act('openWorkspace', { workspaceId })}
              />
            )}
            {place > 0 && (
              <Action
                label="Move to the front"
                icon={<ArrowLeftToLine />}
                run={() => act('arrangeWorkspace', { workspaceId, first: [pane.number] })}
              />
            )}
            <Action
              label="Remove this pane"
              confirm="Remove"
              icon={<X />}
              run={() => act('removePane', { workspaceId, number: pane.number })}
            >
              {pane.terminal && <p>Its program ends, and what it has shown is dropped.</p>}
            </Action>
          </header>
          {open ? <Content workspace={workspaceId} pane={pane} /> : <p className="faint">Dormant</p>}
        </section>
      ))}
    </div>
  );
}

function Content({ workspace, pane }: { workspace: string; pane: Pane }) {
  if (pane.terminal) return <TerminalView terminal={pane.terminal} />;
  if (pane.conversation) return <Conversation id={pane.conversation.id} />;
  if (pane.path) return <File id={workspace} number={pane.number} path={pane.path} />;
  return <p className="faint">Nothing runs here yet.</p>;
}

function Conversation({ id }: { id: string }) {
  const shown = useRead(Talking, { id }, { when: (change) => isNews(change) && change.streamId === id }).data
    ?.conversation;
  const isRunning = shown?.status === 'RUNNING';
  return (
    <>
      <Transcript id={id} isRunning={isRunning} />
      <footer className="stack tight">
        {shown?.permissionRequests.map((request) => (
          <Request key={request.id} request={request} />
        ))}
        <Talk id={id} isRunning={isRunning} />
      </footer>
    </>
  );
}

function File({ id, number, path }: { id: string; number: number; path: string }) {
  return (
    <Loaded read={useRead(Files, { id, number }, { everyMs: 3000 })} what={path}>
      {({ workspace }) => {
        const file = workspace?.pane?.file ?? { text: null, cut: false };
        return (
          <div className="scroll grow" tabIndex={0} role="group" aria-label={path}>
            {file.text && /\.md$/i.test(path) ? <Prose>{file.text}</Prose> : <FileText label="Its text" file={file} />}
          </div>
        );
      }}
    </Loaded>
  );
}
