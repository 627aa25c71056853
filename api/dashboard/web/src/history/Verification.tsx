import { LoaderCircle, RotateCw, ShieldCheck } from 'lucide-react';
import { graphql, ProblemFields } from '../api/graphql';
import { useRead } from '../api/hooks';
import { counted } from '../ui/format';
import { Trouble } from '../ui/states';

const Verify = graphql(
  `query Verify { verifyLog { position hash checkpoints redactions problem { ...ProblemFields } } }`,
  [ProblemFields],
);

/** Checking reads the whole log, so a result is kept for a while, and says how far it reached. */
const KEPT_MS = 600_000;

export function Verification() {
  const { data, error, isFetching, refetch } = useRead(Verify, {}, { keepMs: KEPT_MS });
  if (isFetching)
    return (
      <span className="row faint" role="status">
        <LoaderCircle className="spin" /> Verifying the log…
      </span>
    );
  const again = (
    <button
      type="button"
      className="plain icon"
      aria-label="Verify the log again"
      title="Verify the log again"
      onClick={() => void refetch()}
    >
      <RotateCw />
    </button>
  );
  const problem = error ?? data?.verifyLog.problem;
  if (problem || !data) {
    const message = `the log ${error ? 'could not be verified' : 'is broken'}: ${problem?.message}`;
    return (
      <div className="whole" role="alert">
        <Trouble problem={{ ...problem, message }}>{again}</Trouble>
      </div>
    );
  }
  const { position, hash, checkpoints, redactions } = data.verifyLog;
  return (
    <span className="row" role="status" title={`Its hash there is ${hash}`}>
      <ShieldCheck className="good" />
      <span>
        <span className="good">Log verified through position {position}</span>{' '}
        <span className="faint">
          · {counted(checkpoints, 'checkpoint')}
          {redactions > 0 && ` · ${counted(redactions, 'redaction')}`}
        </span>
      </span>
      {again}
    </span>
  );
}
