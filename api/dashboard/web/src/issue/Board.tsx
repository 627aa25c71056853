// The issue board. A card is dragged by a pointer, or moved by keys from its handle.

import {
  type Announcements,
  DndContext,
  type DragEndEvent,
  DragOverlay,
  type KeyboardCoordinateGetter,
  KeyboardSensor,
  MouseSensor,
  TouchSensor,
  useSensor,
  useSensors,
} from '@dnd-kit/core';
import { useDeferredValue, useState } from 'react';
import { useParams, useSearchParams } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { useAttention } from '../attention/attention';
import { useProjects } from '../flight/choices';
import { Mirror, MirrorFields } from '../plan/Mirror';
import { Options } from '../ui/fields';
import { visible, words } from '../ui/format';
import { Loaded } from '../ui/states';
import { toast } from '../ui/toast';
import { type Card, CardFace, changesCards, Column } from './Column';
import { IssueDialog } from './IssueDialog';
import { ImportIssues, NewIssue } from './NewIssue';

const Columns = graphql(`query Columns($filter: IssueFilter) { issueColumns(filter: $filter) { column count } }`);

const Mirrored = graphql(`query Mirrored($id: ID!) { flight(id: $id) { id title mirror { ...MirrorFields } } }`, [
  MirrorFields,
]);

const byColumn: KeyboardCoordinateGetter = (
  { code },
  { currentCoordinates: { x, y }, context: { droppableRects } },
) => {
  const lefts = [...droppableRects.values()].map(({ left }) => left).sort((a, b) => a - b);
  const pitch = (lefts[1] ?? 0) - (lefts[0] ?? 0);
  return code === 'ArrowRight' ? { x: x + pitch, y } : code === 'ArrowLeft' ? { x: x - pitch, y } : undefined;
};

const SPOKEN: Announcements = {
  onDragStart: ({ active }) => `${active.id} is lifted.`,
  onDragOver: ({ active, over }) => (over ? `${active.id} is over ${words(String(over.id))}.` : undefined),
  onDragEnd: ({ active, over }) => `${active.id} is dropped${over ? ` on ${words(String(over.id))}` : ''}.`,
  onDragCancel: ({ active }) => `${active.id} is put back.`,
};

export function Board() {
  const { id } = useParams();
  const [query, setQuery] = useSearchParams();
  const [typed, setTyped] = useState('');
  const [lifted, setLifted] = useState<Card>();
  const filter = { projectId: query.get('project'), search: useDeferredValue(typed.trim()) || null };
  const columns = useRead(Columns, { filter }, { when: changesCards, steady: true });
  const projects = useProjects() ?? [];
  const projectPath = projects.find((project) => project.id === filter.projectId)?.folders[0]?.path;
  const troubled = new Set(
    useAttention()?.flatMap(({ kind, flightId }) => (kind === 'MIRROR' && flightId ? flightId : [])),
  );
  const sensors = useSensors(
    useSensor(MouseSensor, { activationConstraint: { distance: 5 } }),
    useSensor(TouchSensor, { activationConstraint: { delay: 250, tolerance: 5 } }),
    useSensor(KeyboardSensor, { coordinateGetter: byColumn, scrollBehavior: 'instant' }),
  );
  const drop = ({ over }: DragEndEvent) => {
    const column = columns.data?.issueColumns.find(({ column }) => column === over?.id)?.column;
    if (lifted && column && column !== lifted.column) act('moveIssue', { issueId: lifted.id, column }).catch(toast);
    setLifted(undefined);
  };
  return (
    <div className="page">
      <header className="row wrap">
        <h1 className="grow">Issues</h1>
        <input
          type="search"
          aria-label="Search issues"
          placeholder="Search"
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <select
          aria-label="Project"
          value={filter.projectId ?? ''}
          onChange={({ target }) => setQuery(target.value ? { project: target.value } : {})}
        >
          <Options
            options={Object.fromEntries(projects.map(({ id, name }) => [id, visible(name)]))}
            none="All projects"
          />
        </select>
        <ImportIssues projectPath={projectPath} />
        <NewIssue projectPath={projectPath} />
      </header>
      {troubled.size > 0 && (
        <div className="stack scroll troubled">
          {[...troubled].map((id) => (
            <TroubledMirror key={id} id={id} />
          ))}
        </div>
      )}
      <Loaded read={columns} what="the board">
        {({ issueColumns }) => (
          <DndContext
            sensors={sensors}
            accessibility={{ announcements: SPOKEN }}
            onDragStart={({ active }) => setLifted(active.data.current as Card)}
            onDragEnd={drop}
            onDragCancel={() => setLifted(undefined)}
          >
            {issueColumns.every(({ count }) => count === 0) && (
              <p className="faint">
                {filter.search
                  ? 'No issue matches. Try fewer words.'
                  : 'The board is empty. Write an issue, or import those of a forge.'}
              </p>
            )}
            <div className="board" tabIndex={0} role="group" aria-label="Board">
              {issueColumns.map((column) => (
                <Column key={column.column} {...column} filter={filter} />
              ))}
            </div>
            <DragOverlay dropAnimation={null}>
              {lifted && (
                <div className="card lifted">
                  <CardFace card={lifted} />
                </div>
              )}
            </DragOverlay>
          </DndContext>
        )}
      </Loaded>
      {id && <IssueDialog key={id} id={id} />}
    </div>
  );
}

function TroubledMirror({ id }: { id: string }) {
  const flight = useRead(Mirrored, { id }, { when: ofKind('mirror') }).data?.flight;
  return flight && <Mirror flight={flight} title={`Mirror of ${visible(flight.title)}`} />;
}
