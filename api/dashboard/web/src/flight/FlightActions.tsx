import { Monitor } from 'lucide-react';
import { Link, useNavigate } from 'react-router';
import { act } from '../api/client';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { isLive } from '../attempt/attempt';
import { Consequences, RemovalFields } from '../attempt/Removal';
import { Action, Menu, Opens } from '../ui/Action';
import { PRIORITIES } from '../ui/Badge';
import { Area, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { visible } from '../ui/format';
import { Loaded } from '../ui/states';
import type { Flight } from './flight';
import { Launch } from './Launch';

const Deletion = graphql(`query Deletion($id: ID!) { flight(id: $id) { deletionPreview { ...RemovalFields } } }`, [
  RemovalFields,
]);

export function FlightActions({ flight }: { flight: Flight }) {
  const [navigate, flightId] = [useNavigate(), flight.id];
  const edit = (form: Form) =>
    act('editFlight', {
      flightId,
      title: form.text('title'),
      objective: form.text('objective'),
      priority: form.choice('priority', PRIORITIES),
    });
  const remove = async () => {
    await act('deleteFlight', { flightId });
    await navigate('/flights');
  };
  return (
    <>
      {!flight.integration && <Opens label="Add attempts" dialog={<Launch flight={flight} />} />}
      <Link
        className="button plain icon roomy"
        to={`/monitor/${flight.shortId}`}
        aria-label="Show on the monitor"
        title="Show on the monitor"
      >
        <Monitor />
      </Link>
      <Menu label="More actions for this Flight">
        <Action label="Edit" title={`Edit ${flight.shortId}`} confirm="Save" run={edit}>
          <Field name="title" label="Title" required defaultValue={flight.title} />
          <Area
            name="objective"
            label="Objective"
            required
            rows={6}
            defaultValue={flight.objective}
            hint="Attempts that are launched later get it."
          />
          <Select name="priority" label="Priority" options={PRIORITIES} defaultValue={flight.priority} />
        </Action>
        <Action
          label="Delete"
          tone="danger"
          title={`Delete ${flight.shortId}?`}
          confirm={flight.attempts.some(isLive) ? 'Cancel its attempts and delete' : 'Delete'}
          run={remove}
        >
          <p>
            “{visible(flight.title)}” leaves every list, and its issues are unlinked. Its events and snapshots remain.
          </p>
          <DeletionOf id={flightId} />
        </Action>
      </Menu>
    </>
  );
}

function DeletionOf({ id }: { id: string }) {
  return (
    <Loaded read={useRead(Deletion, { id })} what="what its worktrees hold">
      {({ flight }) =>
        flight?.deletionPreview.map((removal) => (
          <div key={removal.attempt.shortId}>
            <span className="id">{removal.attempt.shortId}</span>
            <Consequences removal={removal} />
          </div>
        ))
      }
    </Loaded>
  );
}
