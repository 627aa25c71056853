import { use } from 'react';
import { useConnection } from '../api/socket';
import { SessionContext } from '../api/viewer';

const MODES = {
  ACTIVE: null,
  READ_ONLY: 'This server is read-only. You can browse its log, and change nothing.',
  DORMANT: 'This log was imported or restored. Nothing can be changed until an admin runs flightdeck log activate.',
};

/** Says when the page is not live, or can change nothing. */
export function Banner() {
  const isLost = useConnection((connection) => connection.isLost);
  const mode = use(SessionContext)?.server.mode ?? 'ACTIVE';
  const lost = 'The connection is lost, so this page may be out of date. It will catch up when the server is back.';
  return (
    <div className={`banner ${isLost ? 'warn' : 'quiet'}`} role="status">
      {isLost ? lost : MODES[mode]}
    </div>
  );
}
