import { useState } from 'react';
import { More } from '../ui/states';
import type { Attempt } from './attempt';
import { Tile } from './Tile';

/** Each tile follows a transcript, and a Flight may have hundreds. */
const AT_A_TIME = 12;

export function Tiles({ attempts }: { attempts: Attempt[] }) {
  const [shown, setShown] = useState(AT_A_TIME);
  const more = attempts.length > shown ? () => setShown(shown + AT_A_TIME) : undefined;
  return (
    <>
      <div className="tiles">
        {attempts.slice(0, shown).map((attempt) => (
          <Tile key={attempt.id} attempt={attempt} />
        ))}
      </div>
      <More pages={{ more, isFetching: false }} />
    </>
  );
}
