// The two ways in: the one-time link of `flightdeck open`, and a token that is pasted.

import { useQuery } from '@tanstack/react-query';
import { Navigate, useParams } from 'react-router';
import { ask, mutate, Refusal } from '../api/client';
import { graphql } from '../api/graphql';
import { keepToken, useToken } from '../api/token';
import { Session } from '../api/viewer';
import { Field } from '../ui/fields';
import { useSubmission } from '../ui/form';
import { Loading, type Problem, Trouble } from '../ui/states';

const Claim = graphql(`mutation Claim($input: SignInInput!) { signIn(input: $input) { secret } }`);

const SPENT: Problem = {
  message: 'this link has been used, or has expired',
  hint: 'each works once, within ten minutes.',
};

export function ByLink() {
  const { code = '', '*': page = '' } = useParams();
  const token = useToken((held) => held.token);
  // As a query, it is sent once however often this is drawn.
  const { isSuccess, error } = useQuery({
    queryKey: ['sign-in', code],
    queryFn: async () => {
      const { secret } = (await mutate(Claim, {}, code)).signIn;
      if (secret) keepToken(secret, page.startsWith('monitor'));
      return null;
    },
  });
  const isSpent = error instanceof Refusal && error.code === 'UNAUTHENTICATED';
  if (isSuccess || (isSpent && token)) return <Navigate to={`/${page}`} replace />;
  return error ? <SignIn problem={isSpent ? SPENT : error} /> : <Loading what="your sign-in" />;
}

export function SignIn({ problem }: { problem?: Problem }) {
  const reason = useToken((held) => held.reason);
  const { isBusy, error, handlers } = useSubmission(async (form) => {
    const token = form.text('token').trim();
    if (!(await ask(Session, {}, token)).viewer.scope) throw new Error("that is an agent's token, and not a person's");
    keepToken(token);
  });
  return (
    <main className="sign-in stack">
      <img src="icon.svg" alt="" width={40} height={40} />
      <h1>Sign in to Flightdeck</h1>
      <Trouble tone="warn" problem={problem ?? (reason ? { message: reason } : null)} />
      <p>Run this in a terminal. It opens a link that signs this browser in.</p>
      <pre className="output">flightdeck open</pre>
      <form className="stack" {...handlers}>
        <Field
          name="token"
          type="password"
          label="Or paste a token"
          required
          hint={
            <>
              An admin makes one with <code>flightdeck token create NAME</code>.
            </>
          }
        />
        <Trouble problem={error} />
        <button className="primary" aria-busy={isBusy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
