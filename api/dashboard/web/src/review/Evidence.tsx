// What the checks and the reviewers say of one attempt.

import { useInfiniteQuery } from '@tanstack/react-query';
import { ChevronRight } from 'lucide-react';
import { Link } from 'react-router';
import { ask } from '../api/client';
import { graphql, ProblemFields, type ResultOf } from '../api/graphql';
import { Dot, State } from '../ui/Badge';
import { Dialog, openDialog } from '../ui/Dialog';
import { duration, visible, words } from '../ui/format';
import { Disclosure, Output, ReadOn } from '../ui/Output';
import { Prose } from '../ui/Prose';
import { Loaded, Sentence, Trouble } from '../ui/states';

export const EvidenceFields = graphql(
  `fragment EvidenceFields on Attempt {
    id
    checks {
      run {
        tree stage { unguardedBecause borrowed }
        results { command isSetup outcome summary milliseconds outputBytes tail tests { passed failed skipped } }
      }
    }
    examination { counts { verdict count } tests { name verdict } byExitCode }
    review {
      overrideReason
      reviewers {
        agent state conversationId problem { ...ProblemFields }
        report { summary findings { severity title details filePath line } }
      }
    }
  }`,
  [ProblemFields],
);

const CheckOutput = graphql(`
  query CheckOutput($id: ID!, $offset: BigInt) {
    attempt(id: $id) { checks { run { results { output(offset: $offset, limit: 262144) { text nextOffset } } } } }
  }
`);

const TAIL_BYTES = 4096;

export function Evidence({
  evidence: { id, checks, examination, review },
}: {
  evidence: ResultOf<typeof EvidenceFields>;
}) {
  const stage = checks.run?.stage;
  return (
    <div>
      {checks.run?.results.map(
        ({ command, isSetup, outcome, summary, milliseconds, outputBytes, tail, tests }, index) => (
          <Disclosure
            key={index}
            className="step"
            summary={
              <>
                <ChevronRight />
                <Dot state={outcome} />
                <code className="clip grow">{visible(command)}</code>
                <small>
                  {isSetup && 'Setup · '}
                  {words(outcome)} · {duration(milliseconds)}
                </small>
              </>
            }
          >
            <p className="faint">
              <Sentence>{summary}</Sentence>
              {tests && ` ${tests.passed} passed, ${tests.failed} failed, ${tests.skipped} skipped.`}
            </p>
            {tail && <Output label="The end of its output">{tail}</Output>}
            {Number(outputBytes) > TAIL_BYTES && (
              <button
                type="button"
                className="link"
                onClick={() => openDialog(<WholeOutput id={id} index={index} command={command} />)}
              >
                All of its output
              </button>
            )}
          </Disclosure>
        ),
      )}
      {examination && <Examination {...examination} />}
      {stage && stage.borrowed.length > 0 && (
        <p className="faint">
          The checks borrowed your <code>{visible(stage.borrowed.join(', '))}</code>.
        </p>
      )}
      {stage?.unguardedBecause && (
        <p className="warn">
          <Sentence>{`The checks ran without the guard, since ${stage.unguardedBecause}`}</Sentence>
        </p>
      )}
      {review.reviewers.map(({ agent, state, conversationId, problem, report }, index) => (
        <Disclosure
          key={index}
          className="step"
          summary={
            <>
              <ChevronRight />
              <Dot state={state} />
              <span className="clip grow">Review by {visible(agent)}</span>
              <small>{words(state)}</small>
            </>
          }
        >
          <Trouble problem={problem} />
          {report && <Prose>{report.summary}</Prose>}
          {report?.findings.map(({ severity, title, details, filePath, line }, index) => (
            <div key={index} className="said">
              <p>
                <State value={severity} /> <b>{visible(title)}</b>
              </p>
              {filePath && (
                <code>
                  {visible(filePath)}
                  {line && `:${line}`}
                </code>
              )}
              <Prose>{details}</Prose>
            </div>
          ))}
          {conversationId && <Link to={`/conversations/${conversationId}`}>The reviewer's transcript</Link>}
        </Disclosure>
      ))}
      {review.overrideReason && <p className="warn">The review was overridden: {visible(review.overrideReason)}</p>}
    </div>
  );
}

function Examination({ counts, tests, byExitCode }: NonNullable<ResultOf<typeof EvidenceFields>['examination']>) {
  const told = counts.map(({ verdict, count }) => `${count} ${words(verdict).toLowerCase()}`).join(', ');
  return (
    <Disclosure
      className="step"
      summary={
        <>
          <ChevronRight />
          <Dot state={counts[0]?.verdict ?? 'UNCHANGED'} />
          <span className="clip grow">Against the base</span>
          <small className="clip">{told || 'No test differs'}</small>
        </>
      }
    >
      {tests.map(({ name, verdict }, index) => (
        <p key={index}>
          <State value={verdict} /> <code>{visible(name)}</code>
        </p>
      ))}
      {byExitCode.map((command) => (
        <p key={command} className="faint">
          <code>{visible(command)}</code> names no tests on the base, so it is judged by its exit code.
        </p>
      ))}
    </Disclosure>
  );
}

function WholeOutput({ id, index, command }: { id: string; index: number; command: string }) {
  const read = useInfiniteQuery({
    queryKey: ['check', id, index],
    queryFn: async ({ pageParam: offset }) =>
      (await ask(CheckOutput, { id, offset })).attempt?.checks.run?.results[index]?.output ?? null,
    initialPageParam: null as string | null,
    getNextPageParam: (part) => part?.nextOffset,
  });
  return (
    <Dialog title={visible(command)} size="side">
      <div className="body preview" tabIndex={0}>
        <Loaded read={read} what="its output">
          {({ pages }) => <Output label="Its output">{pages.map((part) => part?.text).join('')}</Output>}
        </Loaded>
        {read.hasNextPage && <ReadOn label="Show more" read={read.fetchNextPage} />}
      </div>
    </Dialog>
  );
}
