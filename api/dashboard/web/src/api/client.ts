// Queries and mutations, over HTTP.

import { type InputOf, type MutationName, type Operation, textOf } from './graphql';
import { tokenWasRefused, useToken } from './token';

export const ENDPOINT = new URL('graphql', document.baseURI).href;

/** An error with the server's stable code, and the next step. */
export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly hint: string,
  ) {
    super(message);
  }
}

const UNREACHABLE = 'UNREACHABLE';

interface Reported {
  message: string;
  extensions?: Record<string, unknown>;
}

export function refusalOf({ message, extensions = {} }: Reported): Refusal {
  return new Refusal(String(extensions.code), String(extensions.cause ?? message), String(extensions.hint ?? ''));
}

interface Answer<Data> {
  data?: Data;
  errors?: Reported[];
}

async function send<Data>(query: string, variables: object, token: string | null): Promise<Data> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const { data, errors } = await fetch(ENDPOINT, {
    method: 'POST',
    headers,
    body: JSON.stringify({ query, variables }),
  })
    .then((response) => response.json() as Promise<Answer<Data>>)
    .catch((): Answer<Data> => ({}));
  if (errors?.[0]) {
    const refusal = refusalOf(errors[0]);
    if (refusal.code === 'UNAUTHENTICATED') tokenWasRefused(token);
    throw refusal;
  }
  if (!data) throw new Refusal(UNREACHABLE, 'the server did not answer', 'check that it is running, then try again.');
  return data;
}

export function ask<Data, Variables extends object>(
  query: Operation<Data, Variables>,
  variables: Variables,
  token = useToken.getState().token,
): Promise<Data> {
  return send(textOf(query), variables, token);
}

/** The keys of mutations that got no answer. Trying one again then cannot take effect twice. */
const unanswered = new Map<string, string>();

async function change<Data>(text: string, input: object, token = useToken.getState().token): Promise<Data> {
  const request = text + JSON.stringify(input);
  const idempotencyKey = unanswered.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
  unanswered.delete(request);
  try {
    return await send<Data>(text, { input: { ...input, idempotencyKey } }, token);
  } catch (error) {
    if (error instanceof Refusal && error.code === UNREACHABLE) unanswered.set(request, idempotencyKey);
    throw error;
  }
}

export function mutate<Data, Input extends object>(
  mutation: Operation<Data, { input: Input }>,
  input: NoInfer<Input>,
  token?: string,
): Promise<Data> {
  return change(textOf(mutation), input, token);
}

/** Runs a mutation whose payload is not needed, since the page follows the log. */
export async function act<Name extends MutationName>(name: Name, input: InputOf<Name>): Promise<void> {
  const type = `${name.charAt(0).toUpperCase()}${name.slice(1)}Input`;
  await change(`mutation($input: ${type}!) { ${name}(input: $input) { position } }`, input as object);
}
