import { Navigate, useParams } from 'react-router';

const PAGES: [RegExp, string][] = [
  [/^(A-|att_)/i, 'attempts'],
  [/^(C-|cnv_)/i, 'conversations'],
  [/^(M-|msg_)/i, 'team/chat'],
  [/^(K-|cal_)/i, 'team/calls'],
  [/^(D-|dlv_)/i, 'team/deliveries'],
  [/^(W-|wsp_|S-|trm_)/i, 'workspaces'],
  [/^(Y-|syn_)/i, 'hosts/syncs'],
  [/^(PKT-|iss_|#)/i, 'issues'],
];

/** The page of whatever an id names. */
export function routeOf(id: string): string {
  return `/${PAGES.find(([form]) => form.test(id))?.[1] ?? 'flights'}/${encodeURIComponent(id)}`;
}

export function Go() {
  return <Navigate to={routeOf(useParams().id ?? '')} replace />;
}
