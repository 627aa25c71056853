// Keyboard shortcuts. None acts while a field or a dialog has the focus.

import { useHotkeys } from 'react-hotkeys-hook';
import { Dialog } from '../ui/Dialog';
import { Figures } from '../ui/Panel';

export function useKey(keys: string, run: (key: string) => void, enabled = true): void {
  const ignoreEventWhen = () => document.querySelector('dialog[open]') !== null;
  const options = { useKey: true, ignoreModifiers: keys === '?', preventDefault: true, enabled, ignoreEventWhen };
  useHotkeys(keys, (event) => run(event.key), options, [run]);
}

const SHORTCUTS = {
  'g f, g a, g c': 'Flights, Attention, Conversations',
  'g i, g r, g o': 'Issues, Memory, Costs',
  'g t, g m, g s': 'Team, Monitor, Settings',
  'g w, g h': 'Workspaces, Hosts',
  n: 'Launch a Flight',
  '/': 'Search Flights, issues, memory or the chat',
  'j, k': 'The next Flight, and the one before',
  '1 to 5': 'Attempts, Review, Plan, History, Memory',
  'Ctrl+Enter': 'Send what you are typing',
  'Space, ←, →': 'Lift and move a card, from its handle',
  '?': 'This list',
};

export function Shortcuts() {
  return (
    <Dialog title="Keyboard shortcuts">
      <div className="body">
        <Figures className="facts shortcuts" figures={SHORTCUTS} />
      </div>
    </Dialog>
  );
}
