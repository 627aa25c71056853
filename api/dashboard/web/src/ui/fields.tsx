// Labelled inputs. `form.ts` reads them by their names.

import { type ComponentProps, type ReactNode, useId } from 'react';
import { words } from './format';

interface Labelled {
  label: string;
  hint?: ReactNode;
}

interface Ids {
  id: string;
  'aria-describedby': string | undefined;
}

function Frame({ label, hint, children }: Labelled & { children: (ids: Ids) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-describedby': hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Suggestions({ id, values }: { id: string; values: string[] }) {
  return (
    <datalist id={id}>
      {values.map((value) => (
        <option key={value} value={value} />
      ))}
    </datalist>
  );
}

export function Field({
  label,
  hint,
  suggestions,
  ...input
}: Labelled & ComponentProps<'input'> & { suggestions?: string[] }) {
  return (
    <Frame label={label} hint={hint}>
      {(ids) => (
        <>
          <input autoComplete="off" spellCheck={false} list={suggestions && `${ids.id}-list`} {...ids} {...input} />
          {suggestions && <Suggestions id={`${ids.id}-list`} values={suggestions} />}
        </>
      )}
    </Frame>
  );
}

export function Area({ label, hint, ...area }: Labelled & ComponentProps<'textarea'>) {
  return (
    <Frame label={label} hint={hint}>
      {(ids) => <textarea rows={3} {...ids} {...area} />}
    </Frame>
  );
}

interface Choices {
  /** An enum's values, or any values with their labels. */
  options: readonly string[] | Record<string, string>;
  /** The label for choosing none. */
  none?: string;
}

export function Options({ options, none }: Choices) {
  const labelled = Array.isArray(options) ? options.map((value) => [value, words(value)]) : Object.entries(options);
  return [...(none ? [['', none]] : []), ...labelled].map(([value, label]) => (
    <option key={value} value={value}>
      {label}
    </option>
  ));
}

export function Select({ label, hint, options, none, ...select }: Labelled & Choices & ComponentProps<'select'>) {
  return (
    <Frame label={label} hint={hint}>
      {(ids) => (
        <select {...ids} {...select}>
          <Options options={options} none={none} />
        </select>
      )}
    </Frame>
  );
}

export function Check({ label, hint, ...input }: Labelled & ComponentProps<'input'>) {
  return (
    <label className="check">
      <input type="checkbox" {...input} />
      <span>
        {label} {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}
