// Values, as people read them.

const CONTROL_PICTURES = 0x2400;

/** Controls, and the marks that reorder a line so that it reads as something else. */
const UNSEEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Shows what a browser would hide or obey, such as a terminal's escapes. */
export function visible(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSEEN, (mark) => {
    const code = mark.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(CONTROL_PICTURES + code) : `\\u{${code.toString(16)}}`;
  });
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** An enum's value: `NEEDS_ATTENTION` is "Needs attention". */
export function words(value: string): string {
  return ['OK', 'QA', 'YOLO'].includes(value) ? value : capitalised(value.toLowerCase().replaceAll('_', ' '));
}

export function dollars(usd: string | number | null): string {
  if (usd === null) return 'unknown';
  const amount = Number(usd);
  if (amount > 0 && amount < 0.005) return '<$0.01';
  const digits = amount >= 100 ? 0 : 2;
  return `$${amount.toLocaleString('en', { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export function compact(...numbers: (string | number)[]): string {
  return COMPACT.format(numbers.reduce<number>((sum, number) => sum + Number(number), 0)).replace('K', 'k');
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(milliseconds: number): string {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 10) return `${seconds.toFixed(1)}s`;
  if (seconds < 60) return `${Math.floor(seconds)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)}h ${Math.floor((seconds % 3600) / 60)}m`;
  return `${Math.floor(seconds / 86_400)}d`;
}

export function dateAndTime(at: string): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

export function timeOfDay(at: string): string {
  return new Date(at).toLocaleTimeString(undefined, { hourCycle: 'h23' });
}

export function shortHash(hash: string): string {
  return hash.slice(0, 8);
}
