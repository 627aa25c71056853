// Types every document from the server's SDL. `npm run types` writes the file that they come from.

import { initGraphQLTada } from 'gql.tada';
import { type DocumentNode, print } from 'graphql';
import type { introspection } from './schema.generated';

export const graphql = initGraphQLTada<{
  introspection: introspection;
  disableMasking: true;
  scalars: { ID: string; BigInt: string; DateTime: string; Position: string; Usd: string; JSON: unknown };
}>();

export type { ResultOf, TadaDocumentNode as Operation } from 'gql.tada';

const texts = new WeakMap<DocumentNode, string>();

/** A document as it is sent. Each is printed once, since every render asks. */
export function textOf(document: DocumentNode): string {
  const text = texts.get(document) ?? print(document);
  texts.set(document, text);
  return text;
}

type Types = introspection['types'];

/** An enum or an input of the schema. */
export type Named<Name extends keyof Types> = ReturnType<typeof graphql.scalar<Name>>;

export type MutationName = keyof Types['Mutation']['fields'];

/** Each mutation's input is named after it. */
export type InputOf<Name extends MutationName> = Named<`${Capitalize<Name>}Input` & keyof Types>;

export const ProblemFields = graphql(`fragment ProblemFields on Problem { code message hint remedy }`);

export const Paging = graphql(`fragment Paging on PageInfo { hasNextPage endCursor }`);
