// Memory's settings, which hold for every project, and how its agent is getting on.

import { Link } from 'react-router';
import { ofKind } from '../api/changes';
import { act } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { useRead } from '../api/hooks';
import { AgentField } from '../flight/choices';
import { routeOf } from '../shell/Go';
import { Action } from '../ui/Action';
import { Check, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { counted, dateAndTime, visible } from '../ui/format';
import { Figures, Panel } from '../ui/Panel';
import { Loaded, Trouble } from '../ui/states';

const Read = graphql(
  `query MemorySettings {
    memorySettings { agent inject budget distilAfter organiseAt conversationId retriesAt problem { ...ProblemFields } }
  }`,
  [ProblemFields],
);

export function Curator() {
  return (
    <Loaded read={useRead(Read, {}, { when: ofKind('curator') })} what="the settings">
      {({ memorySettings }) => <Settings settings={memorySettings} />}
    </Loaded>
  );
}

function Settings({ settings }: { settings: ResultOf<typeof Read>['memorySettings'] }) {
  const { agent, inject, budget, distilAfter, organiseAt, conversationId, retriesAt } = settings;
  const save = (form: Form) => {
    const named = form.optional('agent') ?? null;
    return act('configureMemory', {
      // Naming it again would drop the environment that a terminal gave it.
      agent: named === agent ? undefined : named,
      inject: form.flag('inject'),
      budget: form.number('budget'),
      distilAfter: form.number('distilAfter'),
      organiseAt: form.optional('organiseAt'),
    });
  };
  const actions = (
    <>
      {agent && <Action label="Study now" run={() => act('studyMemory', {})} />}
      <Action label="Change" title="Memory's settings" confirm="Save" needs="ADMIN" run={save}>
        <Check name="inject" label="Give agents a brief" defaultChecked={inject} />
        <Field name="budget" label="Characters in a brief" type="number" defaultValue={budget} />
        <AgentField
          optional="The curator, which sums up and learns patterns. It spends money by itself. Blank is none."
          defaultValue={agent ?? ''}
        />
        <div className="columns">
          <Field name="distilAfter" label="Summaries to distil at once" type="number" defaultValue={distilAfter} />
          <Field name="organiseAt" label="Organise daily at (UTC)" type="time" defaultValue={organiseAt} />
        </div>
      </Action>
    </>
  );
  const figures = {
    Briefs: inject ? `Up to ${counted(budget, 'character')}` : 'Off',
    Curator: agent ? visible(agent) : 'None. Lessons come from checks, reviews and rejections alone',
    'Distils patterns': agent && `After ${distilAfter} new summaries`,
    'Organises global memory': agent && `Daily at ${organiseAt} UTC`,
    Studying: conversationId && <Link to={routeOf(conversationId)}>Watch it</Link>,
    'Tries again': retriesAt && dateAndTime(retriesAt),
  };
  return (
    <Panel title="In every project" actions={actions}>
      <Trouble problem={settings.problem} tone="warn" />
      <Figures className="facts" figures={figures} />
    </Panel>
  );
}
