// A project's memory or the global one, in addresses and in queries.

import type { Named } from '../api/graphql';

export interface Whose {
  /** Its id. Null is global memory. */
  project: string | null;
}

export const GLOBAL = 'global';

export function filterOf({ project }: Whose): Named<'MemoryFilter'> {
  return project ? { project, global: false } : { global: true };
}

export function memoryRoute(tab: string, project: string | null, id?: string): string {
  return `/memory/${tab}${id ? `/${encodeURIComponent(id)}` : ''}?of=${project ?? GLOBAL}`;
}
