// One column of the board, and its cards.

import { useDraggable, useDroppable } from '@dnd-kit/core';
import { GripVertical } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import { Virtuoso } from 'react-virtuoso';
import { ofKind } from '../api/changes';
import { graphql, type Named, Paging, type ResultOf } from '../api/graphql';
import { usePages } from '../api/hooks';
import { useMay } from '../api/viewer';
import { Badge, PriorityBadge, State } from '../ui/Badge';
import { visible, words } from '../ui/format';
import { Loaded } from '../ui/states';

const Cards = graphql(
  `query Cards($filter: IssueFilter, $after: String) {
    issues(filter: $filter, after: $after) {
      nodes { id ticket title status column priority labels owner blockedBy { status } flight { shortId } }
      pageInfo { ...Paging }
    }
  }`,
  [Paging],
);

export type Card = ResultOf<typeof Cards>['issues']['nodes'][number];

/** A pull request moves the cards of its Flight. */
export const changesCards = ofKind('issue', 'pull_request');

export function Column({
  column,
  count,
  filter,
}: {
  column: Named<'IssueColumn'>;
  count: number;
  filter: Named<'IssueFilter'>;
}) {
  const pages = usePages(Cards, { filter: { ...filter, column } }, (data) => data.issues, {
    when: changesCards,
    steady: true,
  });
  const { setNodeRef, isOver } = useDroppable({ id: column });
  return (
    <section ref={setNodeRef} className={isOver ? 'column over' : 'column'} aria-label={words(column)}>
      <h2>
        {words(column)} <span className="faint">{count.toLocaleString('en')}</span>
      </h2>
      <Loaded read={pages} what="its cards">
        {(cards) => (
          <Virtuoso
            data={cards}
            endReached={pages.more}
            computeItemKey={(_, { id }) => id}
            itemContent={(_, card) => <Draggable card={card} />}
          />
        )}
      </Loaded>
    </section>
  );
}

function Draggable({ card }: { card: Card }) {
  const mayMove = useMay();
  const { setNodeRef, setActivatorNodeRef, listeners, attributes, isDragging } = useDraggable({
    id: card.ticket,
    data: card,
    disabled: !mayMove,
  });
  return (
    <div className="slot">
      <article ref={setNodeRef} className={isDragging ? 'card left' : 'card'} aria-label={card.ticket} {...listeners}>
        <CardFace card={card}>
          {mayMove && (
            <button
              ref={setActivatorNodeRef}
              type="button"
              className="plain icon"
              aria-label={`Move ${card.ticket}`}
              {...attributes}
            >
              <GripVertical />
            </button>
          )}
        </CardFace>
      </article>
    </div>
  );
}

export function CardFace({ card, children }: { card: Card; children?: ReactNode }) {
  const { search } = useLocation();
  return (
    <>
      <div className="row">
        <span className="id">{card.ticket}</span>
        {card.priority !== 'MEDIUM' && <PriorityBadge value={card.priority} />}
        <span className="grow" />
        {children}
      </div>
      <Link to={{ pathname: `/issues/${card.ticket}`, search }} draggable={false}>
        {visible(card.title)}
      </Link>
      <div className="row wrap">
        {card.status !== card.column && <State value={card.status} />}
        {card.blockedBy.some(({ status }) => status !== 'DONE') && <Badge tone="warn">Waits</Badge>}
        {card.labels.map((label) => (
          <Badge key={label}>{visible(label)}</Badge>
        ))}
        {card.flight && <span className="id">{card.flight.shortId}</span>}
        {card.owner && <small className="clip">{visible(card.owner)}</small>}
      </div>
    </>
  );
}
