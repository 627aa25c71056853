// A terminal's screen. It is loaded only when one is shown, since the emulator is large.

import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { useEffect, useRef, useState } from 'react';
import { act } from '../api/client';
import { graphql } from '../api/graphql';
import { useSubscription } from '../api/hooks';
import { useMay } from '../api/viewer';
import { Trouble } from '../ui/states';

const Output = graphql(`
  subscription TerminalOutput($id: ID!, $offset: BigInt) { terminalOutput(id: $id, offset: $offset) { base64 nextOffset } }
`);

/** The emulator answers a program's questions by itself. Those in the scrollback were answered long ago. */
const REPLAY_MS = 500;

/** Sends one request at a time, so that keys arrive in the order in which they were typed. */
function keyboardOf(terminalId: string, report: (error: Error | null) => void): (text: string) => void {
  let [waiting, isSending] = ['', false];
  const send = async () => {
    for (isSending = true; waiting;) {
      const text = waiting;
      waiting = '';
      await act('writeTerminal', { terminalId, text }).then(() => report(null), report);
    }
    isSending = false;
  };
  return (text) => {
    waiting += text;
    if (!isSending) void send();
  };
}

export default function Screen({ id, isLive }: { id: string; isLive: boolean }) {
  const mayType = useMay() && isLive;
  const box = useRef<HTMLDivElement>(null);
  const shown = useRef<{ emulator?: Terminal; fit?: FitAddon; offset?: string; since?: number }>({});
  const [error, setError] = useState<Error | null>(null);

  useEffect(() => {
    if (!box.current) return;
    const { fontFamily, color, backgroundColor } = getComputedStyle(box.current);
    const theme = { foreground: color, background: backgroundColor };
    const [emulator, fit] = [new Terminal({ fontFamily, fontSize: 13, scrollback: 10_000, theme }), new FitAddon()];
    emulator.loadAddon(fit);
    emulator.open(box.current);
    // Tab belongs to the program, so another key has to lead out.
    emulator.attachCustomKeyEventHandler(({ key, ctrlKey }) => {
      if (ctrlKey && key === ']') box.current?.focus();
      return !(ctrlKey && key === ']');
    });
    const watcher = new ResizeObserver(() => fit.fit());
    watcher.observe(box.current);
    fit.fit();
    shown.current = { emulator, fit };
    return () => {
      watcher.disconnect();
      emulator.dispose();
    };
  }, []);

  useEffect(() => {
    const { emulator } = shown.current;
    if (!emulator || !mayType) return;
    const type = keyboardOf(id, setError);
    const resize = () =>
      void act('resizeTerminal', { terminalId: id, columns: emulator.cols, rows: emulator.rows }).catch(() => {});
    const isTyped = () => document.activeElement === emulator.textarea;
    const isReplaying = () => performance.now() - (shown.current.since ?? Infinity) < REPLAY_MS;
    const listeners = [
      emulator.onData((text) => (isTyped() || !isReplaying()) && type(text)),
      emulator.onResize(resize),
    ];
    // Of several viewers, the one who types sets the size.
    emulator.textarea?.addEventListener('focus', resize);
    resize();
    return () => {
      listeners.forEach((listener) => listener.dispose());
      emulator.textarea?.removeEventListener('focus', resize);
    };
  }, [id, mayType]);

  const refusal = useSubscription(
    Output,
    () => ({ id, offset: shown.current.offset }),
    ({ terminalOutput: { base64, nextOffset } }) => {
      shown.current.since ??= performance.now();
      shown.current.offset = nextOffset;
      shown.current.emulator?.write(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)));
    },
  );
  return (
    <>
      <Trouble problem={refusal ?? error} />
      <div ref={box} className="screen" tabIndex={-1} />
    </>
  );
}
