// Has an agent do one tiny task, and shows how that went.

import { FlaskConical } from 'lucide-react';
import { mutate } from '../api/client';
import { graphql } from '../api/graphql';
import { Action } from '../ui/Action';
import { Dialog, openDialog } from '../ui/Dialog';
import { dollars, visible } from '../ui/format';
import { Figures } from '../ui/Panel';

const Test = graphql(`
  mutation TestAgent($input: TestAgentInput!) {
    testAgent(input: $input) { problem { message } models payer tools { name worked } costUsd costIsEstimate }
  }
`);

async function test(agent: string): Promise<void> {
  const { problem, models, payer, tools, costUsd, costIsEstimate } = (await mutate(Test, { agent })).testAgent;
  const listed = (items: string[]) => visible(items.join(', ')) || 'None';
  openDialog(
    <Dialog title={`The test of ${agent}`}>
      <div className="body">
        <Figures
          className="facts"
          figures={{
            Task: problem ? `Not done: ${visible(problem.message)}` : 'Done',
            Model: listed(models),
            'Paid by': visible(payer),
            Tools: listed(tools.map(({ name, worked }) => (worked ? name : `${name} (failed)`))),
            Cost: (costIsEstimate ? '≈' : '') + dollars(costUsd),
          }}
        />
      </div>
    </Dialog>,
  );
}

export function TestAgent({ name }: { name: string }) {
  return (
    <Action label={`Test ${name}`} confirm="Test" icon={<FlaskConical />} run={() => test(name)}>
      <p>It does one tiny task in a scratch repository, which costs a few model calls.</p>
    </Action>
  );
}
