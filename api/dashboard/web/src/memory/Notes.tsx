// Project notes. They are files that anything may edit, which gives no event, so they are also read by the clock.

import { useState } from 'react';
import { Link } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, Paging, type ResultOf } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import { Action } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Area, Check, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible } from '../ui/format';
import { Figures, Panel, Table } from '../ui/Panel';
import { Prose } from '../ui/Prose';
import { Empty, Loaded, More, Trouble } from '../ui/states';
import { memoryRoute } from './whose';

const Listed = graphql(
  `query Notes($project: String!, $all: Boolean, $after: String) {
    notes(project: $project, all: $all, after: $after) { nodes { path title tags archived } pageInfo { ...Paging } }
  }`,
  [Paging],
);

const Warnings = graphql(`
  query NoteWarnings($project: String!) { notes(project: $project, first: 1) { warnings { message } } }
`);

const One = graphql(`
  query Note($project: String!, $id: ID!) {
    note(project: $project, id: $id) {
      path revision title body tags archived links { path title } backlinks { path title } brokenLinks
    }
  }
`);

type Note = NonNullable<ResultOf<typeof One>['note']>;

const LIVE = { when: ofKind('note'), everyMs: 4_000 };

function contentOf(form: Form) {
  return { title: form.text('title'), body: form.text('body'), tags: form.commas('tags') };
}

export function Notes({ project, id }: { project: string; id: string | undefined }) {
  return id ? <OneNote project={project} id={id} /> : <Shelf project={project} />;
}

export function NoteWarnings({ project }: { project: string }) {
  const warnings = useRead(Warnings, { project }, LIVE).data?.notes.warnings ?? [];
  return warnings.map(({ message }) => <Trouble key={message} problem={{ message, hint: '' }} tone="warn" />);
}

function Shelf({ project }: { project: string }) {
  const [all, setAll] = useState(false);
  const pages = usePages(Listed, { project, all }, (data) => data.notes, { ...LIVE, steady: true });
  const create = (form: Form) => act('createNote', { project, ...contentOf(form) });
  const actions = (
    <>
      <Check label="With the archived" checked={all} onChange={({ target }) => setAll(target.checked)} />
      <Action label="Write a note" confirm="Save" size="wide" run={create}>
        <Content />
      </Action>
    </>
  );
  return (
    <Panel title="Notes" actions={actions}>
      <NoteWarnings project={project} />
      <Loaded read={pages} what="the notes">
        {(notes) =>
          notes.length ? (
            <Table label="Notes" headings={['Title', 'File', 'Tags']}>
              {notes.map(({ path, title, tags, archived }) => (
                <tr key={path}>
                  <td>
                    <Link to={memoryRoute('notes', project, path)}>{visible(title)}</Link>{' '}
                    {archived && <Badge>Archived</Badge>}
                  </td>
                  <td className="id">{visible(path)}</td>
                  <td className="faint">{visible(tags.join(', '))}</td>
                </tr>
              ))}
            </Table>
          ) : (
            <Empty title="No notes">Write one here, or put a Markdown file in the project's .agents/memory.</Empty>
          )
        }
      </Loaded>
      <More pages={pages} />
    </Panel>
  );
}

function OneNote({ project, id }: { project: string; id: string }) {
  return (
    <Loaded read={useRead(One, { project, id }, LIVE)} what="the note">
      {({ note }) =>
        note ? (
          <Found project={project} note={note} />
        ) : (
          <Empty title={`There is no note ${visible(id)}`}>Its file may have been moved or deleted.</Empty>
        )
      }
    </Loaded>
  );
}

function Found({ project, note }: { project: string; note: Note }) {
  const { archived } = note;
  const read = { project, noteId: note.path, expectedRevision: note.revision };
  const actions = (
    <>
      <Action
        label="Edit"
        confirm="Save"
        size="wide"
        run={(form) => act('updateNote', { ...read, ...contentOf(form) })}
      >
        <Content note={note} />
      </Action>
      <Action
        label={archived ? 'Restore' : 'Archive'}
        run={() => act('updateNote', { ...read, archived: !archived })}
      />
    </>
  );
  const linksTo = (notes: Note['links']) =>
    notes.length > 0 &&
    notes.map(({ path, title }) => (
      <Link key={path} to={memoryRoute('notes', project, path)}>
        {visible(title)}
      </Link>
    ));
  const figures = {
    File: <code>{visible(note.path)}</code>,
    Tags: visible(note.tags.join(', ')) || null,
    'Links to': linksTo(note.links),
    'Linked from': linksTo(note.backlinks),
    'Broken links': visible(note.brokenLinks.join(', ')) || null,
  };
  return (
    <Panel title={visible(note.title)} state={archived && <Badge>Archived</Badge>} actions={actions}>
      <Prose>{note.body}</Prose>
      <Figures className="facts" figures={figures} />
    </Panel>
  );
}

function Content({ note }: { note?: Note }) {
  return (
    <>
      <Field name="title" label="Title" required defaultValue={note?.title} />
      <Area name="body" label="Text" rows={12} defaultValue={note?.body} hint="Markdown. [[Title]] links to a note." />
      <Field name="tags" label="Tags" defaultValue={note?.tags.join(', ')} hint="With commas between them." />
    </>
  );
}
