import { act } from '../api/client';
import { Action } from '../ui/Action';
import { Composer } from '../ui/Composer';
import { Area, Check } from '../ui/fields';
import { type Form } from '../ui/form';

/** The composer under a transcript. `id` names a conversation, or the attempt that has it. */
export function Talk({ id, isRunning }: { id: string; isRunning: boolean }) {
  return (
    <Composer
      key={id}
      draft={id}
      label="Message the agent"
      run={(text, form) => act('sendToConversation', { conversationId: id, text, steer: form.flag('steer') })}
    >
      {isRunning && (
        <div className="row whole">
          <Check name="steer" label="Join this turn" title="Otherwise the message waits, and becomes the next turn" />
          <span className="grow" />
          <Action label="Interrupt" tone="plain" run={() => act('interruptConversation', { conversationId: id })} />
        </div>
      )}
    </Composer>
  );
}

export function Resume({ subject, run }: { subject: string; run: (text: string | undefined) => Promise<unknown> }) {
  return (
    <Action label="Resume" title={`Resume ${subject}?`} run={(form: Form) => run(form.optional('text'))}>
      <p>
        Its worktree is made again from its snapshot if need be. Without a message, a turn that did not end well is
        asked again.
      </p>
      <Area name="text" label="Message" hint="Optional." />
    </Action>
  );
}
