import { Archive, ArchiveRestore, Pencil, Pin, PinOff } from 'lucide-react';
import { useState } from 'react';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, type Named, Paging, type ResultOf } from '../api/graphql';
import { usePages } from '../api/hooks';
import { Action } from '../ui/Action';
import { Badge } from '../ui/Badge';
import { Area, Check, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { percent, visible, words } from '../ui/format';
import { Panel, Table } from '../ui/Panel';
import { Empty, Loaded } from '../ui/states';
import { filterOf, type Whose } from './whose';

const Listed = graphql(
  `query Patterns($filter: MemoryFilter, $after: String) {
    patterns(filter: $filter, all: true, first: 100, after: $after) {
      nodes { id shortId text category confidence doubted pinned retired times } pageInfo { ...Paging }
    }
  }`,
  [Paging],
);

type Pattern = ResultOf<typeof Listed>['patterns']['nodes'][number];

const CATEGORIES: Named<'PatternCategory'>[] = [
  'CONVENTION',
  'ARCHITECTURE',
  'PREFERENCE',
  'PITFALL',
  'DECISION',
  'ENVIRONMENT',
  'PROCEDURE',
  'PERSONAL',
  'OTHER',
];

function wordingOf(form: Form) {
  return { text: form.text('text'), category: form.choice('category', CATEGORIES) };
}

/** With an `id`, only that one is shown. */
export function Patterns({ project, id }: Whose & { id: string | undefined }) {
  const [withRetired, setWithRetired] = useState(false);
  const filter = filterOf({ project });
  const pages = usePages(Listed, { filter }, (data) => data.patterns, { when: ofKind('pattern'), whole: true });
  const isShown = (pattern: Pattern) => (id ? pattern.id === id : withRetired || !pattern.retired);
  const actions = (
    <>
      <Check label="With the retired" checked={withRetired} onChange={({ target }) => setWithRetired(target.checked)} />
      <Action label="Add a pattern" confirm="Add" run={(form) => act('addPattern', { project, ...wordingOf(form) })}>
        <Wording />
      </Action>
    </>
  );
  return (
    <Panel title="Patterns" actions={!id && actions}>
      <Loaded read={pages} what="the patterns">
        {(patterns) =>
          patterns.some(isShown) ? (
            <Table label="Patterns" headings={['Id', 'Says', 'Category', '#Confidence', '#Learned', '']}>
              {patterns.filter(isShown).map((pattern) => (
                <Row key={pattern.id} pattern={pattern} />
              ))}
            </Table>
          ) : (
            <Empty title="No patterns">Add one, or name a curator under Settings to have them learned.</Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}

function Row({ pattern }: { pattern: Pattern }) {
  const { id: patternId, shortId, pinned, retired } = pattern;
  return (
    <tr>
      <td className="id">{shortId}</td>
      <td>
        {visible(pattern.text)} {pinned && <Badge tone="busy">Pinned</Badge>}{' '}
        {(retired || pattern.doubted) && <Badge>{retired ? 'Retired' : 'Not told'}</Badge>}
      </td>
      <td>{words(pattern.category)}</td>
      <td className="number">{percent(pattern.confidence)}</td>
      <td className="number">{pattern.times}×</td>
      <td className="actions">
        <Action
          label={`Edit ${shortId}`}
          confirm="Save"
          icon={<Pencil />}
          run={(form) => act('changePattern', { patternId, ...wordingOf(form) })}
        >
          <Wording pattern={pattern} />
        </Action>
        <Action
          label={`${pinned ? 'Unpin' : 'Pin'} ${shortId}`}
          icon={pinned ? <PinOff /> : <Pin />}
          run={() => act('changePattern', { patternId, pinned: !pinned })}
        />
        <Action
          label={`${retired ? 'Restore' : 'Retire'} ${shortId}`}
          icon={retired ? <ArchiveRestore /> : <Archive />}
          run={() => act('changePattern', { patternId, retired: !retired })}
        />
      </td>
    </tr>
  );
}

function Wording({ pattern }: { pattern?: Pattern }) {
  return (
    <>
      <Area name="text" label="What it says" required defaultValue={pattern?.text} />
      <Select
        name="category"
        label="Category"
        options={CATEGORIES}
        defaultValue={pattern?.category}
        hint="A pitfall is told only to a related task."
      />
    </>
  );
}
