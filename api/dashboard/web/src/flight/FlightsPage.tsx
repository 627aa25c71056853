import type { ReactNode } from 'react';
import { useParams } from 'react-router';
import { Opens } from '../ui/Action';
import { Empty } from '../ui/states';
import { FlightPage } from './FlightPage';
import { Launch } from './Launch';
import { Sidebar, useGroups } from './Sidebar';

export function FlightsPage({ detail }: { detail?: ReactNode }) {
  const { id } = useParams();
  return (
    <div className={id ? 'split chosen' : 'split'}>
      <Sidebar />
      <div className="detail">{detail ?? (id ? <FlightPage key={id} id={id} /> : <NoneChosen />)}</div>
    </div>
  );
}

function NoneChosen() {
  const groups = useGroups().data?.flightGroups;
  if (!groups) return null;
  return (
    <Empty
      title={groups.some(({ count }) => count > 0) ? 'Choose a Flight' : 'No Flights yet'}
      action={<Opens label="Launch a Flight" tone="primary" dialog={<Launch />} />}
    >
      A Flight gives one task to several agents, each in its own git worktree. You compare their results by the
      evidence, and land one.
    </Empty>
  );
}
