// Keeps a growing list at its end until its reader scrolls away. The list's own option for this gives up when rows
// come faster than it can measure them.

import { type UIEvent, useRef, useState } from 'react';

const NEAR_PX = 40;
const BOTTOM_PX = 1e9;
/** The list also scrolls by itself as it measures rows. Only what comes this soon after a touch is the reader's. */
const AFTER_A_TOUCH_MS = 700;

export function usePinning() {
  const [isPinned, setPinned] = useState(true);
  const [list, setList] = useState<HTMLElement | Window | null>(null);
  const held = useRef({ isPinned, top: 0, touchedAt: -Infinity });
  const hold = (isPinned: boolean) => {
    held.current.isPinned = isPinned;
    setPinned(isPinned);
  };
  const follow = () => void requestAnimationFrame(() => held.current.isPinned && list?.scrollTo({ top: BOTTOM_PX }));
  const touch = () => void (held.current.touchedAt = performance.now());
  const onScroll = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent<HTMLElement>) => {
    const isReaders = performance.now() - held.current.touchedAt < AFTER_A_TOUCH_MS;
    const [left, wentUp] = [scrollHeight - scrollTop - clientHeight, scrollTop < held.current.top];
    held.current.top = scrollTop;
    if (isReaders && wentUp && left > 1) hold(false);
    else if (!wentUp && left < NEAR_PX) hold(true);
    else if (!isReaders) follow();
  };
  const pin = () => {
    hold(true);
    follow();
  };
  const touches = { onWheel: touch, onTouchMove: touch, onKeyDown: touch, onPointerUp: touch, onPointerCancel: touch };
  // A scrollbar may be held for any length of time.
  const onPointerDown = () => void (held.current.touchedAt = Infinity);
  return {
    isPinned,
    pin,
    listProps: { ...touches, onPointerDown, onScroll, scrollerRef: setList, totalListHeightChanged: follow },
  };
}
