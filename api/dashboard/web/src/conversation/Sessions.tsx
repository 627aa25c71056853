// Sessions that were begun in an agent's own CLI, for a new conversation to go on with.

import { useState } from 'react';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Select } from '../ui/fields';
import { visible } from '../ui/format';
import { Loaded } from '../ui/states';

const Native = graphql(`
  query NativeSessions($projectPath: String!) { nativeSessions(projectPath: $projectPath) { sessionId agent title } }
`);

function inputOf(form: HTMLFormElement | null, name: string): HTMLInputElement | undefined {
  const input = form?.elements.namedItem(name);
  return input instanceof HTMLInputElement ? input : undefined;
}

export function SessionField() {
  const [projectPath, setProjectPath] = useState('');
  return (
    <>
      <button
        type="button"
        className="link"
        onClick={({ currentTarget }) => setProjectPath(inputOf(currentTarget.form, 'projectPath')?.value ?? '')}
      >
        Find this project's sessions of Claude Code and Codex
      </button>
      {projectPath && <Found key={projectPath} projectPath={projectPath} />}
    </>
  );
}

function Found({ projectPath }: { projectPath: string }) {
  return (
    <Loaded read={useRead(Native, { projectPath })} what="the sessions">
      {({ nativeSessions: sessions }) => (
        <Select
          name="sessionId"
          label="Go on with"
          none={sessions.length ? 'None' : 'None was found'}
          options={Object.fromEntries(sessions.map((it) => [it.sessionId, visible(`${it.agent}: ${it.title}`)]))}
          onChange={({ currentTarget: { form, value } }) => {
            const session = sessions.find(({ sessionId }) => sessionId === value);
            const [agent, worktree] = [inputOf(form, 'agent'), inputOf(form, 'worktree')];
            // A session belongs to its agent and its folder.
            if (session && agent && worktree) [agent.value, worktree.checked] = [session.agent, false];
          }}
        />
      )}
    </Loaded>
  );
}
