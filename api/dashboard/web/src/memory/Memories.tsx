// The records of Flights and conversations, manual notes, and feedback.

import { Trash2 } from 'lucide-react';
import { Link } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, Paging, type ResultOf } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import { routeOf } from '../shell/Go';
import { Action } from '../ui/Action';
import { Badge, State } from '../ui/Badge';
import { Area, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible, words } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Empty, Loaded, More } from '../ui/states';
import { Ago } from '../ui/Time';
import { filterOf, type Whose } from './whose';

const MemoryFields = graphql(`
  fragment MemoryFields on Memory {
    id shortId kind origin outcome title body lessons tags summary { text } forgotten updatedAt
  }
`);

const Listed = graphql(
  `query Memories($filter: MemoryFilter, $after: String) {
    memories(filter: $filter, first: 25, after: $after) { nodes { ...MemoryFields } pageInfo { ...Paging } }
  }`,
  [MemoryFields, Paging],
);

const One = graphql(`query Memory($id: ID!) { memory(id: $id) { ...MemoryFields } }`, [MemoryFields]);

const when = ofKind('memory');

export function Memories({ project, id }: Whose & { id: string | undefined }) {
  const pages = usePages(Listed, { filter: filterOf({ project }) }, (data) => data.memories, { when, enabled: !id });
  if (id) return <OneMemory id={id} otherwise={`There is no memory ${id}.`} />;
  const save = (form: Form) =>
    act('remember', { project, text: form.text('text'), title: form.optional('title'), tags: form.commas('tags') });
  const add = (
    <Action label="Remember something" confirm="Remember" run={save}>
      <Area name="text" label="Text" required rows={5} hint="It is found by a search, and is never put in a brief." />
      <Field name="title" label="Title" placeholder="The start of the text" />
      <Field name="tags" label="Tags" hint="With commas between them." />
    </Action>
  );
  return (
    <Loaded read={pages} what="the memories">
      {(memories) =>
        memories.length ? (
          <>
            <div className="row">{add}</div>
            {memories.map((memory) => (
              <Remembered key={memory.id} memory={memory} />
            ))}
            <More pages={pages} />
          </>
        ) : (
          <Empty title="Nothing is remembered yet" action={add}>
            Each Flight and conversation is remembered in its project when it ends.
          </Empty>
        )
      }
    </Loaded>
  );
}

/** `id` is a memory's, or that of its Flight or conversation. */
export function OneMemory({ id, otherwise }: { id: string; otherwise: string }) {
  return (
    <Loaded read={useRead(One, { id }, { when })} what="the memory">
      {({ memory }) => (memory ? <Remembered memory={memory} /> : <p className="faint">{visible(otherwise)}</p>)}
    </Loaded>
  );
}

function Remembered({ memory }: { memory: ResultOf<typeof MemoryFields> }) {
  const { id, shortId, kind, origin, outcome, summary, lessons, forgotten } = memory;
  const isWork = kind === 'FLIGHT' || kind === 'CONVERSATION';
  const state = (
    <>
      <span className="id">{shortId}</span>
      {outcome ? <State value={outcome} /> : <Badge>{words(kind)}</Badge>}
      {memory.tags.map((tag) => (
        <Badge key={tag}>{visible(tag)}</Badge>
      ))}
    </>
  );
  const actions = (
    <>
      {isWork ? <Link to={routeOf(origin)}>{origin}</Link> : <span className="faint">by {visible(origin)}</span>}
      <Ago at={memory.updatedAt} />
      {forgotten ? (
        <Badge>Forgotten</Badge>
      ) : (
        <Action
          label={`Forget ${shortId}`}
          confirm="Forget"
          icon={<Trash2 />}
          tone="danger"
          run={() => act('forgetMemory', { memoryId: id })}
        >
          <p>It is no longer listed, found or told to agents, for good. The log keeps its text.</p>
        </Action>
      )}
    </>
  );
  return (
    <Panel title={visible(memory.title)} state={state} actions={actions}>
      {summary && <p>{visible(summary.text)}</p>}
      {lessons.length > 0 && (
        <ul className="list" aria-label="Lessons">
          {lessons.map((lesson, index) => (
            <li key={index}>
              <Badge tone="warn">Lesson</Badge> {visible(lesson)}
            </li>
          ))}
        </ul>
      )}
      <p className={isWork ? 'lines faint' : 'lines'}>{visible(memory.body)}</p>
    </Panel>
  );
}
