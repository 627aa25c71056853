// An agent's request for permission, or its questions.

import { act } from '../api/client';
import { graphql, type ResultOf } from '../api/graphql';
import { useMay } from '../api/viewer';
import { Patch } from '../review/Patch';
import { Action } from '../ui/Action';
import { Check, Field, Select } from '../ui/fields';
import { useSubmission } from '../ui/form';
import { visible } from '../ui/format';
import { Disclosure, Output } from '../ui/Output';
import { Trouble } from '../ui/states';
import { indented } from './Line';

export const RequestFields = graphql(`
  fragment RequestFields on PermissionRequest {
    id shortId kind tool summary input patch suggestedRules questions { text options multiple }
  }
`);

interface RequestProps {
  request: ResultOf<typeof RequestFields>;
}

export function Request({ request }: RequestProps) {
  const asksQuestions = request.kind === 'QUESTIONS';
  return (
    <div className="request stack tight" role="group" aria-label={asksQuestions ? 'Questions' : 'Permission request'}>
      {asksQuestions ? <Questions request={request} /> : <Permission request={request} />}
    </div>
  );
}

function Deny({ id, label }: { id: string; label: string }) {
  return (
    <Action
      label={label}
      tone="danger"
      run={(form) => act('answerPermission', { id, answer: 'DENY', reason: form.optional('reason') })}
    >
      <p>The agent is told, and goes on without it.</p>
      <Field name="reason" label="Why, or what to do in its place" hint="Optional." />
    </Action>
  );
}

const SCOPES = { FLIGHT: 'In this Flight', PROJECT: 'In this project, from now on' };

function MakeRule({ id, rules, takesPrefix }: { id: string; rules: string[]; takesPrefix: boolean }) {
  return (
    <Action
      label="Allow by rule"
      run={(form) =>
        act('answerPermission', {
          id,
          answer: 'ALWAYS',
          scope: form.choice('scope', ['FLIGHT', 'PROJECT'] as const),
          prefix: form.optional('prefix'),
        })
      }
    >
      <p>This goes ahead, and so does whatever these cover, for every agent:</p>
      <Output label="Rules">{rules.join('\n')}</Output>
      <Select name="scope" label="Where" options={SCOPES} />
      {takesPrefix && <Field name="prefix" label="Or commands that begin with" className="code" hint="Optional." />}
    </Action>
  );
}

function Permission({ request: { id, kind, tool, summary, input, patch, suggestedRules } }: RequestProps) {
  const isHost = kind === 'HOST';
  return (
    <>
      <strong>{isHost ? 'The sandbox refused a connection' : `The agent asks to use ${visible(tool)}`}</strong>
      <Output label="What it asks for">{summary}</Output>
      {patch && (
        <div className="output" tabIndex={0} role="group" aria-label="The edit">
          <Patch text={patch} path={summary} />
        </div>
      )}
      <Disclosure summary="All of its arguments">
        <Output label="Arguments">{indented(input)}</Output>
      </Disclosure>
      <div className="row wrap">
        <Action label="Allow" tone="primary" run={() => act('answerPermission', { id, answer: 'ALLOW' })} />
        {suggestedRules.length > 0 && <MakeRule id={id} rules={suggestedRules} takesPrefix={!isHost} />}
        {!isHost && (
          <Action label="Always allow" run={() => act('answerPermission', { id, answer: 'ALWAYS' })}>
            <p>
              This use goes ahead, and so does every later use of <b>{visible(tool)}</b> in this conversation, whatever
              its arguments.
            </p>
          </Action>
        )}
        <Deny id={id} label="Deny" />
      </div>
    </>
  );
}

function Questions({ request: { id, questions } }: RequestProps) {
  const mayAnswer = useMay();
  const { isBusy, error, handlers } = useSubmission((form) => {
    const replies = questions.map(({ multiple }, index) => {
      const [chosen, own] = [form.all(`choice-${index}`), form.all(`own-${index}`)];
      return (multiple || !own.length ? [...chosen, ...own] : own).join(', ');
    });
    return act('answerQuestions', { id, replies });
  });
  return (
    <form className="stack tight" {...handlers}>
      {questions.map(({ text, options, multiple }, index) => (
        <fieldset key={index} className="stack tight" disabled={!mayAnswer}>
          <legend>{visible(text)}</legend>
          {options.map((option) => (
            <Check
              key={option}
              type={multiple ? 'checkbox' : 'radio'}
              name={`choice-${index}`}
              value={option}
              label={visible(option)}
            />
          ))}
          <input name={`own-${index}`} aria-label="Your own reply" placeholder="Your own reply" autoComplete="off" />
        </fieldset>
      ))}
      <Trouble problem={error} />
      <div className="row">
        {mayAnswer && (
          <button className="primary" aria-busy={isBusy}>
            Reply
          </button>
        )}
        <Deny id={id} label="Decline" />
      </div>
    </form>
  );
}
