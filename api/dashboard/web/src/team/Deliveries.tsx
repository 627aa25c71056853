// The fixed commits that the team has made, and the way to land one.

import { Link, useNavigate } from 'react-router';
import { ofKind } from '../api/changes';
import { act, mutate } from '../api/client';
import { graphql, Paging, type ResultOf } from '../api/graphql';
import { usePages, useRead } from '../api/hooks';
import { AgentField } from '../flight/choices';
import { routeOf } from '../shell/Go';
import { Action } from '../ui/Action';
import { LineCounts } from '../ui/Badge';
import { Area, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { counted, shortHash, visible } from '../ui/format';
import { Panel } from '../ui/Panel';
import { Prose } from '../ui/Prose';
import { Empty, Loaded, More } from '../ui/states';
import { Ago } from '../ui/Time';
import { warnOf } from '../ui/toast';
import { FileFields, Files } from './files';
import { type InTeam, roleChoices } from './team';

const DeliveryFields = graphql(
  `fragment DeliveryFields on Delivery {
    id shortId author summary commit baseBranch files additions deletions flightIds createdAt artifacts { ...FileFields }
  }`,
  [FileFields],
);

const Listed = graphql(
  `query TeamDeliveries($project: String, $after: String) {
    team(project: $project) { deliveries(first: 30, after: $after) { nodes { ...DeliveryFields } pageInfo { ...Paging } } }
  }`,
  [DeliveryFields, Paging],
);

const Named = graphql(`query Delivery($id: ID!) { delivery(id: $id) { ...DeliveryFields } }`, [DeliveryFields]);

const Adopt = graphql(
  `mutation Adopt($input: AdoptDeliveryInput!) { adoptDelivery(input: $input) { warnings flight { shortId } } }`,
);

/** With an `id`, only that one is shown. */
export function Deliveries({ id, ...within }: InTeam & { id: string | undefined }) {
  const [when, project] = [ofKind('delivery'), within.project];
  const pages = usePages(Listed, { project }, (data) => data.team.deliveries, { when, enabled: !id });
  const named = useRead(Named, { id: id ?? '' }, { when, enabled: !!id });
  if (id) {
    return (
      <Loaded read={named} what="the delivery">
        {({ delivery }) => delivery && <One {...within} delivery={delivery} />}
      </Loaded>
    );
  }
  return (
    <Loaded read={pages} what="the deliveries">
      {(all) => (
        <>
          {!all.length && <Empty title="No deliveries">A role's turn that changes files makes one.</Empty>}
          {all.map((delivery) => (
            <One key={delivery.id} {...within} delivery={delivery} />
          ))}
          <More pages={pages} />
        </>
      )}
    </Loaded>
  );
}

function One({ project, team, delivery }: InTeam & { delivery: ResultOf<typeof DeliveryFields> }) {
  const [{ id: deliveryId, shortId }, navigate] = [delivery, useNavigate()];
  const handOff = (form: Form) =>
    act('callRoles', { project, deliveryId, kind: 'HANDOFF', roles: form.all('role'), text: form.text('text') });
  const adopt = async (form: Form) => {
    const terms = { title: form.optional('title'), agent: form.optional('agent'), checks: form.lines('checks') };
    const { adoptDelivery } = await mutate(Adopt, { deliveryId, ...terms });
    warnOf(adoptDelivery);
    await navigate(`/flights/${adoptDelivery.flight.shortId}/review`);
  };
  const actions = (
    <>
      <Action label="Hand off" title={`Hand ${shortId} to a role`} run={handOff}>
        <p>The role's folder then holds exactly this commit.</p>
        <Select name="role" label="Role" options={roleChoices(team)} required />
        <Area name="text" label="What it is to do" required />
      </Action>
      <Action label="Adopt" title={`Adopt ${shortId}?`} run={adopt}>
        <p>
          It becomes the attempt of a new Flight, and its checks run. Nothing reaches {visible(delivery.baseBranch)}{' '}
          until you accept and land that.
        </p>
        <Field name="title" label="Title" hint="The default is its summary's first line." />
        <Area name="checks" label="Checks" className="code" hint="One a line, besides those of flightdeck.toml." />
        <AgentField optional="For any later turn. The default is that of its role." />
      </Action>
    </>
  );
  const state = (
    <>
      <code title={delivery.commit}>{shortHash(delivery.commit)}</code>
      <span className="faint">
        {counted(delivery.files, 'file')} · <Ago at={delivery.createdAt} />
      </span>
      <LineCounts {...delivery} />
    </>
  );
  return (
    <Panel title={visible(`${shortId} by ${delivery.author}`)} state={state} actions={actions}>
      <Prose>{delivery.summary}</Prose>
      <div className="row wrap enclosures">
        <Files files={delivery.artifacts} />
        {delivery.flightIds.map((id) => (
          <Link key={id} to={routeOf(id)}>
            The Flight that adopted it
          </Link>
        ))}
      </div>
    </Panel>
  );
}
