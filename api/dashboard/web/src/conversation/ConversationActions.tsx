import { useNavigate } from 'react-router';
import { mutate } from '../api/client';
import { graphql, type Named } from '../api/graphql';
import { PERMISSION_NAMES, PERMISSIONS } from '../flight/choices';
import { Action } from '../ui/Action';
import { Area, Field, Select } from '../ui/fields';
import type { Form } from '../ui/form';
import { warnOf } from '../ui/toast';

const Change = graphql(
  `mutation Change($input: ChangeConversationInput!) { changeConversation(input: $input) { warnings } }`,
);
const Aside = graphql(
  `mutation Aside($input: AskAsideInput!) { askAside(input: $input) { conversation { shortId } } }`,
);

interface Settings {
  id: string;
  model: string | null;
  permissions: Named<'Permissions'>;
}

/** What can be done to any conversation, an attempt's too. */
export function ConversationActions({ conversation }: { conversation: Settings }) {
  const [navigate, conversationId] = [useNavigate(), conversation.id];
  const change = async (form: Form) => {
    const input = {
      conversationId,
      model: form.optional('model'),
      permissions: form.choice('permissions', PERMISSIONS),
    };
    warnOf((await mutate(Change, input)).changeConversation);
  };
  const askAside = async (form: Form) => {
    const { askAside } = await mutate(Aside, { conversationId, text: form.text('text') });
    await navigate(`/conversations/${askAside.conversation.shortId}`);
  };
  return (
    <>
      <Action label="Change the model or permissions" confirm="Change" run={change}>
        <p>The change holds from the next turn on.</p>
        <Field name="model" label="Model" defaultValue={conversation.model ?? ''} />
        <Select
          name="permissions"
          label="Permissions"
          options={PERMISSION_NAMES}
          defaultValue={conversation.permissions}
        />
      </Action>
      <Action label="Ask a side question" confirm="Ask" run={askAside}>
        <p>A read-only copy of this conversation answers, at a cost. This one stays as it is.</p>
        <Area name="text" label="Question" required />
      </Action>
    </>
  );
}
