// The steps by which a machine becomes a host.

import { act, mutate } from '../api/client';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Action } from '../ui/Action';
import { Dialog, openDialog } from '../ui/Dialog';
import { Area, Field } from '../ui/fields';
import type { Form } from '../ui/form';
import { Output } from '../ui/Output';
import { Loaded } from '../ui/states';

const Offered = graphql(`query Offered($name: String!) { host(name: $name) { offeredKey } }`);
const Enrol = graphql(`mutation Enrol($input: EnrolWorkerInput!) { enrolWorker(input: $input) { secret } }`);

function Capacity() {
  return <Field name="capacity" label="Agents at once" type="number" min={1} />;
}

export function AddSshHost() {
  const add = (form: Form) =>
    act('setSshHost', {
      name: form.text('name'),
      destination: form.optional('destination'),
      port: form.number('port'),
      key: form.optional('key'),
      passphrase: form.optional('passphrase'),
      password: form.optional('password'),
      capacity: form.number('capacity'),
    });
  return (
    <Action label="Add an SSH host" confirm="Add" needs="ADMIN" run={add}>
      <p>
        What you leave out comes from the server's ~/.ssh/config. With no key and no password, its SSH agent is used.
      </p>
      <div className="columns">
        <Field name="name" label="Name" required />
        <Field name="destination" label="Address" placeholder="USER@HOST" />
        <Field name="port" label="Port" type="number" min={1} max={65535} placeholder="22" />
        <Capacity />
      </div>
      <Field name="key" label="Private key" hint="Its path on the server." />
      <div className="columns">
        <Field name="passphrase" label="Its passphrase" placeholder="env:NAME or file:PATH" />
        <Field name="password" label="Or a password" placeholder="env:NAME or file:PATH" />
      </div>
    </Action>
  );
}

export function Pin({ name }: { name: string }) {
  const pin = (form: Form) => act('pinHost', { name, fingerprint: form.text('fingerprint') });
  return (
    <Action label="Pin its key" title={`Trust the key of ${name}?`} confirm="Trust it" needs="ADMIN" run={pin}>
      <OfferedKey name={name} />
    </Action>
  );
}

function OfferedKey({ name }: { name: string }) {
  return (
    <Loaded read={useRead(Offered, { name })} what="its key">
      {({ host }) => (
        <>
          <Field name="fingerprint" label="It shows" className="code" readOnly value={host.offeredKey} />
          <p>
            Compare that with <code>ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub</code> there. If they differ,
            someone is in between.
          </p>
        </>
      )}
    </Loaded>
  );
}

export function EnrolWorker() {
  const enrol = async (form: Form) => {
    const name = form.text('name');
    const { secret } = (await mutate(Enrol, { name })).enrolWorker;
    if (!secret) throw new Error('the answer that held its token was lost. Enrol it again');
    const url = new URL('.', document.baseURI).href;
    openDialog(
      <Dialog title={`Start ${name}`}>
        <div className="body stack">
          <p>Run this on its machine, with a folder that it may use. The token cannot be shown again.</p>
          <Output label="Command">{`FLIGHTDECK_TOKEN=${secret} \\\n  flightdeck worker --name ${name} --url ${url} --root DIR`}</Output>
        </div>
      </Dialog>,
    );
  };
  return (
    <Action label="Enrol a worker" confirm="Enrol" tone="primary" needs="ADMIN" run={enrol}>
      <Field name="name" label="Name" required hint="A worker that has this name already loses its token." />
    </Action>
  );
}

export function InstallWorker({ host }: { host: string }) {
  const install = (form: Form) =>
    act('installWorker', {
      host,
      name: form.text('name'),
      roots: form.lines('roots'),
      capacity: form.number('capacity'),
      url: form.optional('url'),
    });
  return (
    <Action label="Install a worker" confirm="Install" needs="ADMIN" run={install}>
      <p>The server's program is copied to {host}, and started there. It does not start again after a reboot.</p>
      <div className="columns">
        <Field name="name" label="Name" required />
        <Capacity />
      </div>
      <Area name="roots" label="Roots" required rows={2} hint="The folders that it may use, one a line." />
      <Field name="url" label="Where it reaches the server" placeholder="The peer_url setting" />
    </Action>
  );
}
