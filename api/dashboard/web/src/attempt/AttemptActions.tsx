// What can be done with an attempt in its present state.

import { act } from '../api/client';
import { ConversationActions } from '../conversation/ConversationActions';
import { Resume } from '../conversation/Talk';
import { AgentField } from '../flight/choices';
import { DoubtsAbout } from '../review/Doubts';
import { Action, Menu } from '../ui/Action';
import { Area, Check, Field, Select } from '../ui/fields';
import { ifAny } from '../ui/form';
import { counted, shortHash, visible } from '../ui/format';
import { Sentence, Trouble } from '../ui/states';
import { OpenTerminal } from '../workspace/terminals';
import { allows, type Attempt } from './attempt';
import { Land, Restore } from './landing';
import { OpenPullRequest } from './PullRequest';
import { RemovalOf } from './Removal';

interface Props {
  attempt: Attempt;
}

export function AttemptActions({ attempt }: Props) {
  const { id: attemptId, shortId, landing, baseBranch, taskKey } = attempt;
  const may = (action: Attempt['allowedActions'][number]) => allows(attempt, action);
  // The server says what may be done. What follows only chooses between a button and the menu.
  const isUpdateNext = may('UPDATE') && may('LAND') && landing?.problem?.remedy === 'UPDATE';
  const isResumeNext = may('RESUME') && may('REJECT');
  // A landing has a button of its own that calls it off.
  const mayClose = may('CANCEL') && landing?.state !== 'PENDING';
  const resume = <Resume subject={shortId} run={(text) => act('resumeAttempt', { attemptId, text })} />;
  return (
    <div className="row wrap">
      {may('ACCEPT') && <Accept attempt={attempt} />}
      {may('REJECT') && <Reject attempt={attempt} />}
      {may('LAND') && (
        <Land
          subject={shortId}
          base={baseBranch}
          landing={landing}
          run={(terms, form) => act('landAttempt', { attemptId, ...terms, rejectOthers: form.flag('rejectOthers') })}
        >
          {!taskKey && (
            <Check
              name="rejectOthers"
              label="Then close this Flight's other attempts"
              hint="Their work stays in snapshots."
            />
          )}
        </Land>
      )}
      {isUpdateNext && <Update attempt={attempt} />}
      {isResumeNext && resume}
      {mayClose && !may('REJECT') && <Cancel attempt={attempt} />}
      <Menu label={`More actions for ${shortId}`}>
        {may('REVIEW') && <Proof attempt={attempt} />}
        {mayClose && attempt.checks.commands.length > 0 && <ReplaceCheck attempt={attempt} />}
        {attempt.worktreePath && <OpenTerminal beside={attemptId} />}
        {may('PR_OPEN') && !attempt.pullRequest && (
          <OpenPullRequest subject={shortId} base={baseBranch} secrets={attempt.snapshot?.secrets} />
        )}
        {may('UPDATE') && !isUpdateNext && <Update attempt={attempt} />}
        {may('RESUME') && !isResumeNext && resume}
        <Rework attempt={attempt} />
        {may('REASSIGN') && (
          <Action
            label="Reassign"
            title={`Reassign ${shortId}`}
            run={(form) => act('reassignAttempt', { attemptId, agent: form.text('agent') })}
          >
            <p>A fresh attempt starts with the same prompt and base. This one stays on record.</p>
            <AgentField />
          </Action>
        )}
        {may('SEND') && <ConversationActions conversation={attempt.conversation} />}
        {attempt.worktreePath && (
          <Action label="Snapshot edits made by hand" run={() => act('snapshotAttempt', { attemptId })} />
        )}
        {may('RESTORE') && <Restore subject={shortId} run={(path) => act('restoreAttempt', { attemptId, path })} />}
        {may('CLEAN') && <Action label="Remove its worktree" run={() => act('removeWorktree', { attemptId })} />}
        {mayClose && may('REJECT') && <Cancel attempt={attempt} label="Cancel the attempt" />}
      </Menu>
    </div>
  );
}

/** It names the tree that was on the screen when the dialog opened, so nothing unseen can be accepted. */
function Accept({ attempt }: Props) {
  const { id, shortId, flightId, snapshot, unproven, taskKey, comments, standing } = attempt;
  return (
    <Action
      label="Accept"
      tone={unproven ? undefined : 'primary'}
      title={`Accept ${shortId}?`}
      confirm={unproven ? 'Accept without proof' : 'Accept'}
      run={(form) =>
        act('acceptAttempt', { attemptId: id, expectedTree: snapshot?.tree, overrideReason: form.optional('reason') })
      }
    >
      <p>
        Tree <code>{shortHash(snapshot?.tree ?? '')}</code>, which changes {counted(snapshot?.files ?? 0, 'file')},
        becomes its result.{' '}
        {taskKey
          ? "It is then merged into the Flight's integration branch."
          : 'Your branch does not change until you land it.'}
      </p>
      {standing && (
        <p>
          <Sentence>{standing}</Sentence>
        </p>
      )}
      <RemovalOf id={id} />
      <DoubtsAbout id={id} flightId={flightId} taskKey={taskKey} />
      {comments.length > 0 && (
        <p className="warn">Its agent has not been sent {counted(comments.length, 'comment')}.</p>
      )}
      <Trouble problem={unproven && { message: unproven.message }} tone="warn" />
      {unproven && (
        <Field name="reason" label="Why accept it anyway?" required hint="This is recorded, with your token's name." />
      )}
    </Action>
  );
}

function Update({ attempt: { id: attemptId, shortId, baseBranch } }: Props) {
  return (
    <Action label="Update from its base" confirm="Update" run={() => act('updateAttempt', { attemptId })}>
      <p>
        The tip of <code>{visible(baseBranch)}</code> is merged into {shortId}, and its agent gets a turn to resolve any
        conflicts.
      </p>
    </Action>
  );
}

function Reject({ attempt: { id, shortId } }: Props) {
  return (
    <Action
      label="Reject"
      tone="danger"
      title={`Reject ${shortId}?`}
      run={(form) => act('rejectAttempt', { attemptId: id, reason: form.optional('reason') })}
    >
      <RemovalOf id={id} />
      <Field name="reason" label="Why" hint="Optional." />
    </Action>
  );
}

function Cancel({ attempt: { id, shortId }, label = 'Cancel' }: Props & { label?: string }) {
  return (
    <Action
      label={label}
      confirm="Cancel the attempt"
      tone="danger"
      title={`Cancel ${shortId}?`}
      run={() => act('cancelAttempt', { attemptId: id })}
    >
      <RemovalOf id={id} />
    </Action>
  );
}

function ReplaceCheck({ attempt: { flightId, checks } }: Props) {
  return (
    <Action
      label="Replace a check"
      confirm="Replace"
      run={(form) => act('replaceCheck', { flightId, old: form.text('old'), new: form.text('new') })}
    >
      <p>It is replaced for every open attempt of this Flight, and their results are checked again.</p>
      <Select name="old" label="Check" options={Object.fromEntries(checks.commands.map((line) => [line, line]))} />
      <Field name="new" label="In its place" className="code" required />
    </Action>
  );
}

function Proof({ attempt }: Props) {
  const { id: attemptId, review, evidence, failedRivalTests } = attempt;
  const canFix = evidence.some(({ remedy }) => remedy === 'FIX' || remedy === 'RESOLVE_CONFLICTS');
  const hasFindings = canFix || failedRivalTests > 0 || review.state === 'BLOCKED';
  return (
    <>
      {allows(attempt, 'CHECK') && (
        <Action label="Run its checks again" run={() => act('checkAttempt', { attemptId })} />
      )}
      {hasFindings && allows(attempt, 'SEND') && (
        <Action label="Send the findings to its agent" run={() => act('sendFindings', { attemptId })} />
      )}
      <Action
        label="Have it reviewed"
        run={(form) =>
          act('reviewAttempt', {
            attemptId,
            reviewers: ifAny(form.lines('reviewers')),
            criteria: ifAny(form.lines('criteria')),
          })
        }
      >
        <p>
          Each reviewer reads the result, at a cost. It cannot be accepted until all have passed it, or you override
          them.
        </p>
        <Area
          name="reviewers"
          label="Reviewers"
          required={review.state === 'OFF'}
          rows={2}
          hint="One agent a line. Empty keeps those that it has."
        />
        <Area name="criteria" label="Criteria" hint="One a line." />
      </Action>
      {!['OFF', 'PASSED', 'OVERRIDDEN'].includes(review.state) && (
        <Action
          label="Override its review"
          confirm="Override"
          run={(form) => act('overrideReview', { attemptId, reason: form.text('reason') })}
        >
          <p>The present tree passes the Reviewer Gate on your word. Its checks must still pass.</p>
          <Field name="reason" label="Why" required />
        </Action>
      )}
    </>
  );
}

function Rework({ attempt }: Props) {
  const { id: attemptId, shortId, turnSnapshots } = attempt;
  const ends = turnSnapshots.map(({ turn, snapshot }) => [
    turn,
    `The end of turn ${turn}, with ${counted(snapshot.files, 'file')} changed`,
  ]);
  const turns = { 0: 'The start', ...Object.fromEntries(ends) };
  const turnBack = (by: number) => (
    <Select name="turn" label="Back to" options={turns} defaultValue={turnSnapshots.at(-by)?.turn ?? 0} />
  );
  return (
    <>
      {allows(attempt, 'REWIND') && (
        <Action
          label="Rewind"
          title={`Rewind ${shortId}?`}
          run={(form) => act('rewindAttempt', { attemptId, turn: Number(form.text('turn')) })}
        >
          <p>Its files and its agent's memory go back. The later turns stay on record, and you can return to them.</p>
          {turnBack(2)}
        </Action>
      )}
      {allows(attempt, 'FORK') && (
        <Action
          label="Fork"
          title={`Fork ${shortId}`}
          run={(form) =>
            act('forkAttempt', {
              attemptId,
              turn: form.number('turn'),
              text: form.optional('text'),
              agent: form.optional('agent'),
            })
          }
        >
          <p>A new attempt starts from the files of one turn. This one stays as it is.</p>
          {turnBack(1)}
          <Area name="text" label="Message" hint="The default is the one that followed that turn." />
          <AgentField optional="The default is the same one." />
        </Action>
      )}
    </>
  );
}
