import { create } from 'zustand';
import { dateAndTime, duration } from './format';

export const useNow = create(() => Date.now());
setInterval(() => useNow.setState(Date.now(), true), 20_000);

/** How long ago, kept current. */
export function Ago({ at }: { at: string }) {
  const age = useNow() - Date.parse(at);
  return (
    <time dateTime={at} title={dateAndTime(at)}>
      {age < 60_000 ? 'just now' : `${duration(age).split(' ')[0]} ago`}
    </time>
  );
}
