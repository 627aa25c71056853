// The tasks, and what each waits for.

import { graphlib, layout } from '@dagrejs/dagre';
import { useMemo } from 'react';
import { State, toneOf } from '../ui/Badge';
import { visible } from '../ui/format';
import type { Task } from './plan';

const [WIDTH, HEIGHT] = [184, 54];

function laidOut(tasks: Task[]) {
  const graph = new graphlib.Graph().setGraph({ rankdir: 'LR', nodesep: 14, ranksep: 48, marginx: 2, marginy: 2 });
  // By number, since the library keeps nodes in an object, and a task's key could be `constructor`.
  const nameOf = (key: string) => String(tasks.findIndex((task) => task.key === key));
  for (const { key } of tasks) graph.setNode(nameOf(key), { width: WIDTH, height: HEIGHT });
  for (const { key, dependsOn } of tasks)
    for (const before of dependsOn) graph.setEdge(nameOf(before), nameOf(key), {});
  layout(graph);
  const arrows = graph.edges().map((edge) => {
    const [from, to] = [graph.node(edge.v), graph.node(edge.w)];
    // The route's own ends are on the nearest side of a box, which need not be the one that faces the other.
    const between: { x: number; y: number }[] = graph.edge(edge).points.slice(2, -2);
    const points = [{ x: from.x + WIDTH / 2, y: from.y }, ...between, { x: to.x - WIDTH / 2, y: to.y }];
    return points
      .map(({ x, y }, index) => {
        const last = points[index - 1];
        return last ? `C${(last.x + x) / 2},${last.y} ${(last.x + x) / 2},${y} ${x},${y}` : `M${x},${y}`;
      })
      .join('');
  });
  const boxes = tasks.map((task) => {
    const { x, y } = graph.node(nameOf(task.key));
    return { task, box: { left: x - WIDTH / 2, top: y - HEIGHT / 2, width: WIDTH, height: HEIGHT } };
  });
  return { arrows, boxes, size: { width: graph.graph().width, height: graph.graph().height } };
}

export function Graph({ tasks }: { tasks: Task[] }) {
  const { arrows, boxes, size } = useMemo(() => laidOut(tasks), [tasks]);
  if (!tasks.length) return null;
  return (
    <div className="graph" tabIndex={0} role="group" aria-label="Task graph">
      <div style={size}>
        <svg {...size} aria-hidden>
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto">
            <path d="M0 0 8 4 0 8z" />
          </marker>
          {arrows.map((arrow) => (
            <path key={arrow} d={arrow} className="arrow" markerEnd="url(#arrow)" />
          ))}
        </svg>
        {boxes.map(({ task, box }) => (
          <div key={task.key} className="node" data-tone={toneOf(task.state)} style={box} title={task.title}>
            <strong className="clip">{visible(task.title)}</strong>
            <span className="row">
              <span className="id clip grow">{visible(task.key)}</span>
              <State value={task.state} />
            </span>
          </div>
        ))}
      </div>
    </div>
  );
}
