// Queries and mutations, over HTTP.

import { Client, type CombinedError, fetchExchange, stringifyDocument } from '@urql/core';
import type { InputOf, MutationName, Operation } from './graphql';
import { tokenWasRefused, useToken } from './token';

export const ENDPOINT = new URL('graphql', document.baseURI).href;

const client = new Client({ url: ENDPOINT, exchanges: [fetchExchange], preferGetMethod: false });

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

function failureOf({ graphQLErrors: [first] }: CombinedError): Refusal {
  if (first) return refusalOf(first);
  return new Refusal(UNREACHABLE, 'the server did not answer', 'check that it is running, then try again.');
}

async function send<Data>(kind: 'query' | 'mutation', text: string, variables: object, token: string | null) {
  const fetchOptions = { headers: { authorization: `Bearer ${token}` } };
  const { data, error } = await client[kind]<Data>(text, variables, { fetchOptions, requestPolicy: 'network-only' });
  if (!error) return data as Data;
  const refusal = failureOf(error);
  if (refusal.code === 'UNAUTHENTICATED') tokenWasRefused(token);
  throw refusal;
}

export function ask<Data, Variables extends object>(
  query: Operation<Data, Variables>,
  variables: Variables,
  token = useToken.getState().token,
): Promise<Data> {
  return send('query', stringifyDocument(query), variables, token);
}

/** The keys of mutations that got no answer. Trying one again then cannot take effect twice. */
const unanswered = new Map<string, string>();

async function change<Data>(text: string, input: object, token = useToken.getState().token): Promise<Data> {
  const request = text + JSON.stringify(input);
  const idempotencyKey = unanswered.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
  unanswered.delete(request);
  try {
    return await send<Data>('mutation', text, { input: { ...input, idempotencyKey } }, token);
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
  return change(stringifyDocument(mutation), input, token);
}

/** Runs a mutation whose payload is not needed, since the page follows the log. */
export async function act<Name extends MutationName>(name: Name, input: InputOf<Name>): Promise<void> {
  const type = `${name.charAt(0).toUpperCase()}${name.slice(1)}Input`;
  await change(`mutation($input: ${type}!) { ${name}(input: $input) { position } }`, input as object);
}
