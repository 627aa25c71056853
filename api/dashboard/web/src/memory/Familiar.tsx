import { useEffect, useRef, useState } from 'react';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Form } from '../ui/form';
import { Trouble } from '../ui/states';

const Recall = graphql(`
  query Recall($project: String!, $prompt: String!) {
    recall(project: $project, prompt: $prompt) { familiar { times line { origin text } } }
  }
`);

const PAUSE_MS = 400;

/** The lesson that the surrounding form's prompt is most like. It is advice, so a failure to get it is not shown. */
export function Familiar() {
  const anchor = useRef<HTMLOutputElement>(null);
  const [typed, setTyped] = useState({ project: '', prompt: '' });
  useEffect(() => {
    const form = anchor.current?.form;
    if (!form) return;
    const read = () => {
      const fields = new Form(new FormData(form));
      setTyped({ project: fields.text('projectPath'), prompt: fields.text('prompt') });
    };
    let timer = setTimeout(read, PAUSE_MS);
    const restart = () => {
      clearTimeout(timer);
      timer = setTimeout(read, PAUSE_MS);
    };
    form.addEventListener('input', restart);
    return () => {
      clearTimeout(timer);
      form.removeEventListener('input', restart);
    };
  }, []);
  const enabled = !!typed.project && !!typed.prompt;
  const { data } = useRead(Recall, typed, { enabled, steady: true });
  const found = enabled ? data?.recall.familiar : null;
  const problem = found && {
    message: `this looks familiar: ${found.line.text}`,
    hint: `from ${found.line.origin}${found.times > 1 ? `, and ${found.times} Flights in all` : ''}.`,
  };
  return (
    <output ref={anchor} hidden={!problem}>
      <Trouble problem={problem} tone="warn" />
    </output>
  );
}
