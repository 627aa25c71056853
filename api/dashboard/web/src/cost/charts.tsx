import type { ReactNode } from 'react';
import { Area, Bar, CartesianGrid, ComposedChart, ReferenceLine, Tooltip, XAxis, YAxis } from 'recharts';
import { dollars } from '../ui/format';

interface Day {
  day: string;
  spent: number;
  /** Since the first of these days. */
  total: number;
}

/** Every day from `first` to `last`, those with no spending too. */
export function daysFrom(first: string, last: string, costs: { key: string; costUsd: string | null }[]): Day[] {
  const days: Day[] = [];
  for (const date = new Date(first); date <= new Date(last); date.setUTCDate(date.getUTCDate() + 1)) {
    const day = date.toISOString().slice(0, 10);
    const spent = Number(costs.find(({ key }) => key === day)?.costUsd ?? 0);
    days.push({ day, spent, total: spent + (days.at(-1)?.total ?? 0) });
  }
  return days;
}

interface ChartProps {
  days: Day[];
  cap: number | undefined;
}

const dayName = (day: ReactNode) =>
  new Date(String(day)).toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });

function Chart({ days, cap, label, children }: ChartProps & { label: string; children: ReactNode }) {
  return (
    <ComposedChart
      className="chart"
      responsive
      data={days}
      aria-label={label}
      margin={{ top: 12, right: 8, left: 0, bottom: 0 }}
    >
      <CartesianGrid vertical={false} />
      <XAxis dataKey="day" tickFormatter={dayName} tickLine={false} axisLine={false} minTickGap={36} />
      <YAxis tickFormatter={(amount: number) => dollars(amount)} tickLine={false} axisLine={false} width={58} />
      <Tooltip formatter={(amount) => dollars(Number(amount))} labelFormatter={dayName} isAnimationActive={false} />
      {children}
      {cap !== undefined && (
        <ReferenceLine
          y={cap}
          ifOverflow="extendDomain"
          label={{ value: `Cap ${dollars(cap)}`, position: 'insideTopLeft' }}
        />
      )}
    </ComposedChart>
  );
}

export function DailyChart(props: ChartProps) {
  return (
    <Chart {...props} label="Spending on each day">
      <Bar dataKey="spent" name="Spent" fill="var(--busy)" radius={2} maxBarSize={28} isAnimationActive={false} />
    </Chart>
  );
}

export function MonthChart(props: ChartProps) {
  return (
    <Chart {...props} label="Spending since the start of the month">
      <Area
        dataKey="total"
        name="So far"
        stroke="var(--busy)"
        fill="var(--busy)"
        fillOpacity={0.14}
        strokeWidth={2}
        isAnimationActive={false}
      />
    </Chart>
  );
}
