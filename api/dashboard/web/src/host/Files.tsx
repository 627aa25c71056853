// Looks through a host's folders.

import { useState } from 'react';
import { graphql } from '../api/graphql';
import { useRead } from '../api/hooks';
import { Dialog } from '../ui/Dialog';
import { Field } from '../ui/fields';
import { compact, visible } from '../ui/format';
import { Output } from '../ui/Output';
import { Loaded } from '../ui/states';

const Folder = graphql(
  `query HostFolder($host: String!, $path: String!) { host(name: $host) { files(path: $path) { name kind bytes } } }`,
);
const File = graphql(
  `query HostFile($host: String!, $path: String!) { host(name: $host) { file(path: $path) { text cut } } }`,
);

export function Files({ host, start }: { host: string; start: string }) {
  const [{ path, isFile }, go] = useState({ path: start, isFile: false });
  const folder = useRead(Folder, { host, path }, { enabled: !isFile });
  const file = useRead(File, { host, path }, { enabled: isFile });
  return (
    <Dialog title={`Files on ${host}`} size="wide">
      <div className="body stack">
        <Field
          key={path}
          label="Path"
          className="code"
          defaultValue={path}
          onKeyDown={({ key, currentTarget }) => key === 'Enter' && go({ path: currentTarget.value, isFile: false })}
        />
        <button
          type="button"
          className="plain more"
          onClick={() => go({ path: path.replace(/\/[^/]*$/, '') || '/', isFile: false })}
        >
          Up
        </button>
        {isFile ? (
          <Loaded read={file} what="the file">
            {({ host }) => <FileText label="Its text" file={host.file} />}
          </Loaded>
        ) : (
          <Loaded read={folder} what="the folder">
            {({ host }) => (
              <ul className="list">
                {host.files.map(({ name, kind, bytes }) => (
                  <li key={name} className="row">
                    <button
                      type="button"
                      className="plain"
                      onClick={() => go({ path: `${path.replace(/\/$/, '')}/${name}`, isFile: kind === 'FILE' })}
                    >
                      {visible(name)}
                      {kind === 'FOLDER' && '/'}
                    </button>
                    {kind === 'FILE' && <small>{compact(bytes)} bytes</small>}
                  </li>
                ))}
              </ul>
            )}
          </Loaded>
        )}
      </div>
    </Dialog>
  );
}

export function FileText({ label, file }: { label: string; file: { text: string | null; cut: boolean } }) {
  if (file.text === null) return <p className="faint">It is not text.</p>;
  return (
    <>
      <Output label={label}>{file.text}</Output>
      {file.cut && <small>This is only its first MiB.</small>}
    </>
  );
}
